defmodule IREE.Tokenizers.Model.Unigram do
  @moduledoc "Unigram, with the options of `Tokenizers.Model.Unigram`. `:unk_id` defaults to 0."

  alias IREE.Tokenizers.Model

  @type options :: [unk_id: non_neg_integer() | nil, byte_fallback: boolean()]

  @doc """
  Makes a model from `{piece, score}` pairs. A piece's id is its place in the list.

  Raises `ArgumentError` for a bad option. `IREE.Tokenizers.Tokenizer.init/1` checks the pieces.

      iex> {:ok, model} = IREE.Tokenizers.Model.Unigram.init([{"<unk>", 0.0}, {"▁a", -1.0}, {"b", -1.0}])
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = IREE.Tokenizers.Tokenizer.encode(tokenizer, "ab")
      iex> encoding.tokens
      ["▁a", "b"]
  """
  @spec init([{String.t(), number()}], options()) :: {:ok, Model.t()}
  def init(vocab, options \\ []) when is_list(vocab) do
    schema = [unk_id: {{:or, [:count, {:in, [nil]}]}, 0}, byte_fallback: {:boolean, false}]
    tables = %{"vocab" => Pytok.Definition.ModelOptions.rows(vocab)}
    {:ok, Model.new("Unigram", Pytok.Support.Options.read!(options, schema), tables)}
  end

  @doc "A model with no pieces."
  @spec empty() :: {:ok, Model.t()}
  def empty, do: init([])
end
