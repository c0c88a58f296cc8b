defmodule IREE.Tokenizers do
  @moduledoc """
  The interface of the hex package `iree_tokenizers`, on the same engine as `Tokenizers`.

  Start with `IREE.Tokenizers.Tokenizer`. Errors are `{:error, {kind, message}}`.
  """
end
