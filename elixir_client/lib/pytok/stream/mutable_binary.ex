defmodule Pytok.Stream.MutableBinary do
  @moduledoc false
  # A mutable binary, for a stream's state.
  #
  # It lives in `:atomics`, which the garbage collector frees. Those have a fixed size, so a
  # binary that outgrows them moves to `Pytok.Stream.Spill`.

  alias Pytok.Stream.Spill

  @size 1
  @mark 2
  @first_word 3
  # Seven bytes to a word keep each one a small integer.
  @word_bytes 7
  @words 1200
  @capacity @words * @word_bytes
  @closed -1

  @type t :: :atomics.atomics_ref()

  @spec new(binary()) :: t()
  def new(data) do
    cell = :atomics.new(@first_word + @words, [])
    write(cell, data)
    cell
  end

  @doc "The number of bytes, or -1 once closed."
  @spec size(t()) :: integer()
  def size(cell), do: :atomics.get(cell, @size)

  @doc "A number that the cell's user can keep beside the binary."
  @spec mark(t()) :: integer()
  def mark(cell), do: :atomics.get(cell, @mark)

  @spec put_mark(t(), integer()) :: :ok
  def put_mark(cell, mark), do: :atomics.put(cell, @mark, mark)

  @spec read(t()) :: Pytok.Call.Result.t(binary())
  def read(cell) do
    case size(cell) do
      @closed -> Pytok.Call.Result.invalid("stream already finalized")
      size when size <= @capacity -> {:ok, words(cell, 0, size)}
      size -> Spill.read(cell, size)
    end
  end

  @spec write(t(), binary()) :: :ok
  def write(cell, data) do
    if size(cell) > @capacity, do: Spill.delete(cell)

    if byte_size(data) > @capacity,
      do: Spill.put(cell, 0, data),
      else: put_words(cell, @first_word, data)

    :atomics.put(cell, @size, byte_size(data))
  end

  @spec append(t(), binary()) :: :ok
  def append(_cell, <<>>), do: :ok

  def append(cell, data) do
    size = size(cell)
    whole = div(size, @word_bytes)

    cond do
      size > @capacity ->
        Spill.put(cell, size, data)

      size + byte_size(data) > @capacity ->
        Spill.put(cell, 0, words(cell, 0, size) <> data)

      true ->
        put_words(cell, @first_word + whole, words(cell, whole, rem(size, @word_bytes)) <> data)
    end

    :atomics.add(cell, @size, byte_size(data))
  end

  @spec close(t()) :: :ok
  def close(cell) do
    write(cell, <<>>)
    :atomics.put(cell, @size, @closed)
  end

  defp words(cell, first, size) do
    indices = first..(first + div(size, @word_bytes))

    binary_part(
      for(index <- indices, into: <<>>, do: <<:atomics.get(cell, @first_word + index)::56>>),
      0,
      size
    )
  end

  defp put_words(cell, index, <<word::56, rest::binary>>) do
    :atomics.put(cell, index, word)
    put_words(cell, index + 1, rest)
  end

  defp put_words(cell, index, tail) do
    <<word::56, _::binary>> = <<tail::binary, 0::56>>
    :atomics.put(cell, index, word)
  end
end
