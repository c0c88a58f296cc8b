defmodule Tokenizers.Model.BPE do
  @moduledoc """
  Byte-pair encoding: starts from characters, and applies merges in their order.

  ## Options

    * `:dropout` - the chance, from 0 to 1, of skipping each merge.
    * `:unk_token` - stands for unknown characters, which are dropped without it.
    * `:fuse_unk` - makes one token of unknown neighbours. Defaults to `false`.
    * `:byte_fallback` - writes unknown characters as tokens like `<0x61>`. Defaults to `false`.
    * `:continuing_subword_prefix` - starts each token that doesn't start a word.
    * `:end_of_word_suffix` - ends each token that ends a word.
    * `:cache_capacity` - has no effect, as the word cache is bounded in bytes.
  """

  alias Pytok.Definition.ModelOptions
  alias Pytok.Support.Options
  alias Tokenizers.Model

  @type options :: keyword()

  @doc """
  Makes a model from a map of tokens to ids, and a list of `{left, right}` merges.

  The options are in the module's docs, and a bad one raises `ErlangError`. A merge whose halves
  or result are not in `vocab` gives `{:error, message}`.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1, "ab" => 2}, [{"a", "b"}])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "aab")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["a", "ab"]
  """
  @spec init(%{String.t() => non_neg_integer()}, [{String.t(), String.t()}], options()) ::
          Model.result()
  def init(vocab, merges, options \\ []) when is_map(vocab) and is_list(merges),
    do:
      Model.build(
        "BPE",
        Map.merge(read(options), %{vocab: vocab, merges: ModelOptions.rows(merges)})
      )

  @doc """
  A model with no tokens and the default options.

  Give it to `Tokenizers.Tokenizer.init/1`, and train it with `Tokenizers.Tokenizer.train_from_files/3`.
  """
  @spec empty() :: Model.result()
  def empty, do: init(%{}, [])

  @doc """
  Reads vocab.json, which maps tokens to ids, and merges.txt, which has a merge on each line.

  It takes the options of `init/3`. A missing or malformed file gives `{:error, message}`.
  """
  @spec from_file(Path.t(), Path.t(), options()) :: Model.result()
  def from_file(vocab_path, merges_path, options \\ []),
    do: Model.build("BPE", read(options), [vocab_path, merges_path])

  defp read(options), do: Options.native!(options, ModelOptions.bpe())
end
