defmodule Tokenizers do
  @moduledoc """
  The interface of the hex package `tokenizers`, served by supervised Python workers.

  Start with `Tokenizers.Tokenizer`. `Pytok` has counting, chunking and pools.
  """
end
