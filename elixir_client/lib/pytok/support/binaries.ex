defmodule Pytok.Support.Binaries do
  @moduledoc false
  # A slice of a binary keeps all of that binary alive, for as long as a user keeps the slice.

  @doc "The same bytes, copied only if they would keep much more than their own size alive."
  @spec detach(binary()) :: binary()
  def detach(data) do
    size = byte_size(data)

    if :binary.referenced_byte_size(data) > size + div(size, 4) + 64,
      do: :binary.copy(data),
      else: data
  end
end
