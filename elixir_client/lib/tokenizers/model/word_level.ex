defmodule Tokenizers.Model.WordLevel do
  @moduledoc """
  One token for each word. The option `:unk_token`, by default `"<unk>"`, stands for the others.
  """

  alias Tokenizers.Model

  @type options :: [unk_token: String.t()]

  @doc "Makes a model from a map of words to ids."
  @spec init(%{String.t() => non_neg_integer()}, options()) :: Model.result()
  def init(vocab, options \\ []) when is_map(vocab),
    do: Model.build("WordLevel", Map.put(read(options), :vocab, vocab))

  @doc "A model with no words, to be trained."
  @spec empty() :: Model.result()
  def empty, do: init(%{})

  @doc "Reads vocab.json."
  @spec from_file(Path.t(), options()) :: Model.result()
  def from_file(vocab_path, options \\ []),
    do: Model.build("WordLevel", read(options), [vocab_path])

  defp read(options), do: Pytok.Support.Options.native!(options, unk_token: {:string, "<unk>"})
end
