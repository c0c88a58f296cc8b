defmodule Tokenizers.Model.Unigram do
  @moduledoc """
  Splits a word into the pieces whose scores have the highest sum.

  ## Options

    * `:unk_id` - the piece that stands for unknown characters, which are an error without it.
    * `:byte_fallback` - writes unknown characters as pieces like `<0x61>`. Defaults to `false`.
  """

  alias Tokenizers.Model

  @type options :: [unk_id: non_neg_integer(), byte_fallback: boolean()]

  @doc """
  Makes a model from `{piece, score}` pairs. A piece's id is its place in the list.

  Scores are log probabilities. The options are in the module's docs, and a bad one raises
  `ErlangError`. An `:unk_id` outside the list gives `{:error, message}`.

      iex> {:ok, model} = Tokenizers.Model.Unigram.init([{"a", -1.0}, {"b", -1.0}, {"ab", -1.5}])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "aab")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["a", "ab"]
  """
  @spec init([{String.t(), number()}], options()) :: Model.result()
  def init(vocab, options \\ []) when is_list(vocab) do
    options =
      Pytok.Support.Options.native!(options,
        unk_id: {:count, nil},
        byte_fallback: {:boolean, false}
      )

    Model.build("Unigram", Map.put(options, :vocab, Pytok.Definition.ModelOptions.rows(vocab)))
  end

  @doc """
  A model whose only piece is `<unk>`.

  Give it to `Tokenizers.Tokenizer.init/1`, and train it with `Tokenizers.Tokenizer.train_from_files/3`.
  """
  @spec empty() :: Model.result()
  def empty, do: init([{"<unk>", 0.0}], unk_id: 0)
end
