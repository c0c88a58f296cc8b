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

  @doc "Makes a model from a map of tokens to ids."
  @spec init(%{String.t() => non_neg_integer()}, options()) :: Model.result()
  def init(vocab, options \\ []) when is_map(vocab),
    do: Model.build("WordPiece", Map.put(read(options), :vocab, vocab))

  @doc "A model with no tokens, to be trained."
  @spec empty() :: Model.result()
  def empty, do: init(%{})

  @doc "Reads vocab.txt, which has a token on each line."
  @spec from_file(Path.t(), options()) :: Model.result()
  def from_file(vocab_path, options \\ []),
    do: Model.build("WordPiece", read(options), [vocab_path])

  defp read(options),
    do: Pytok.Support.Options.native!(options, Pytok.Definition.ModelOptions.word_piece())
end
