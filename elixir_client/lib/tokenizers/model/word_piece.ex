defmodule Tokenizers.Model.WordPiece do
  @moduledoc """
  BERT's model: takes the longest known piece of a word, again and again.

  ## Options

    * `:unk_token` - stands for a word that can't be split. Defaults to `"[UNK]"`.
    * `:continuing_subword_prefix` - starts each piece but a word's first. Defaults to `"##"`.
    * `:max_input_chars_per_word` - a longer word is unknown. Defaults to `100`.
  """

  alias Tokenizers.Model

  @type options :: keyword()

  @doc """
  Makes a model from a map of tokens to ids.

  The options are in the module's docs, and a bad one raises `ErlangError`. A malformed vocabulary
  gives `{:error, message}`.

      iex> {:ok, model} = Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "un" => 1, "##do" => 2})
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "undo")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["un", "##do"]
  """
  @spec init(%{String.t() => non_neg_integer()}, options()) :: Model.result()
  def init(vocab, options \\ []) when is_map(vocab),
    do: Model.build("WordPiece", Map.put(read(options), :vocab, vocab))

  @doc """
  A model with no tokens and the default options.

  Give it to `Tokenizers.Tokenizer.init/1`, and train it with `Tokenizers.Tokenizer.train_from_files/3`.
  """
  @spec empty() :: Model.result()
  def empty, do: init(%{})

  @doc """
  Reads vocab.txt, which has a token on each line. The first line's token has the id 0.

  It takes the options of `init/2`. A file that can't be read gives `{:error, message}`.
  """
  @spec from_file(Path.t(), options()) :: Model.result()
  def from_file(vocab_path, options \\ []),
    do: Model.build("WordPiece", read(options), [vocab_path])

  defp read(options),
    do: Pytok.Support.Options.native!(options, Pytok.Definition.ModelOptions.word_piece())
end
