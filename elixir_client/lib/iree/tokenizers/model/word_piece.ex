defmodule IREE.Tokenizers.Model.WordPiece do
  @moduledoc "BERT's model, with the options of `Tokenizers.Model.WordPiece`."

  alias IREE.Tokenizers.Model

  @type options :: keyword()

  @doc """
  Makes a model from a map of tokens to ids.

  Raises `ArgumentError` for a bad option. `IREE.Tokenizers.Tokenizer.init/1` checks the vocabulary.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "un" => 1, "##do" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = IREE.Tokenizers.Tokenizer.encode(tokenizer, "undo it")
      iex> encoding.tokens
      ["un", "##do", "[UNK]"]
  """
  @spec init(%{String.t() => non_neg_integer()}, options()) :: {:ok, Model.t()}
  def init(vocab, options \\ []) when is_map(vocab) do
    options = Pytok.Support.Options.read!(options, Pytok.Definition.ModelOptions.word_piece())
    {:ok, Model.new("WordPiece", options, %{"vocab" => vocab})}
  end

  @doc "A model with no tokens."
  @spec empty() :: {:ok, Model.t()}
  def empty, do: init(%{})

  @doc """
  Reads vocab.txt, which has a token on each line.

  It takes the options of `init/2`. A missing file is `{:error, :enoent}`.
  """
  @spec from_file(Path.t(), options()) :: {:ok, Model.t()} | Model.file_error()
  def from_file(vocab_path, options \\ []) do
    with {:ok, read} <- Model.read_files(%{type: "WordPiece"}, [vocab_path]),
         do: init(read["vocab"], options)
  end
end
