defmodule Tokenizers.Model.WordLevel do
  @moduledoc """
  One token for each word. The option `:unk_token`, by default `"<unk>"`, stands for the others.
  """

  alias Tokenizers.Model

  @type options :: [unk_token: String.t()]

  @doc """
  Makes a model from a map of words to ids.

  A malformed vocabulary gives `{:error, message}`, and a bad option raises `ErlangError`.

      iex> {:ok, model} = Tokenizers.Model.WordLevel.init(%{"?" => 0, "hi" => 1}, unk_token: "?")
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "bye")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["?"]
  """
  @spec init(%{String.t() => non_neg_integer()}, options()) :: Model.result()
  def init(vocab, options \\ []) when is_map(vocab),
    do: Model.build("WordLevel", Map.put(read(options), :vocab, vocab))

  @doc """
  A model with no tokens and the default options.

  Give it to `Tokenizers.Tokenizer.init/1`, and train it with `Tokenizers.Tokenizer.train_from_files/3`.
  """
  @spec empty() :: Model.result()
  def empty, do: init(%{})

  @doc """
  Reads vocab.json, which maps words to ids.

  It takes the option of `init/2`. A missing or malformed file gives `{:error, message}`.
  """
  @spec from_file(Path.t(), options()) :: Model.result()
  def from_file(vocab_path, options \\ []),
    do: Model.build("WordLevel", read(options), [vocab_path])

  defp read(options), do: Pytok.Support.Options.native!(options, unk_token: {:string, "<unk>"})
end
