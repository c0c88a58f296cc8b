defmodule Tokenizers do
  @moduledoc """
  The interface of the hex package `tokenizers`, served by supervised Python workers.

  Start with `Tokenizers.Tokenizer`, which loads a tokenizer and turns text into a
  `Tokenizers.Encoding`. To build one, take a `Tokenizers.Model` and add the stages that text passes
  through: a `Tokenizers.Normalizer`, a `Tokenizers.PreTokenizer`, a `Tokenizers.PostProcessor` and,
  for the way back, a `Tokenizers.Decoder`. `Pytok` has counting, chunking and pools.
  """
end
