defmodule Pytok.Stream.MutableBinary do
  @moduledoc false
  # A mutable binary, for a stream's state.
  #
  # It lives in a cell of `:atomics`, which the garbage collector frees. A cell has a fixed size,
  # so a binary that outgrows it moves to `Pytok.Stream.Spill`.

  import Bitwise

  alias Pytok.Stream.Spill

  @size 1
  @mark 2
  @first_word 3
  # A word holds seven bytes, as eight would need a bignum.
  @word_bytes 7
  @words 1200
  @capacity @words * @word_bytes
  @closed -1

  @opaque t :: {Spill.cell(), creator :: pid()}

  @spec new(binary()) :: t()
  def new(data) do
    binary = {:atomics.new(@first_word + @words, []), self()}
    write(binary, data)
    binary
  end

  @doc "The number of bytes, or -1 once closed."
  @spec size(t()) :: integer()
  def size({cell, _creator}), do: :atomics.get(cell, @size)

  @doc "A number that the cell's user can keep beside the binary."
  @spec mark(t()) :: integer()
  def mark({cell, _creator}), do: :atomics.get(cell, @mark)

  @spec put_mark(t(), integer()) :: :ok
  def put_mark({cell, _creator}, mark), do: :atomics.put(cell, @mark, mark)

  @spec read(t()) :: Pytok.Call.Result.t(binary())
  def read({cell, _creator} = binary) do
    case size(binary) do
      @closed -> Pytok.Call.Result.invalid("stream already finalized")
      size when size <= @capacity -> {:ok, words(cell, 0, size)}
      size -> Spill.read(cell, size)
    end
  end

  @spec write(t(), binary()) :: :ok
  def write({cell, creator} = binary, data) do
    if size(binary) > @capacity, do: Spill.delete(cell)

    if byte_size(data) > @capacity,
      do: Spill.put(cell, creator, 0, data),
      else: put_words(cell, @first_word, data)

    :atomics.put(cell, @size, byte_size(data))
  end

  @spec append(t(), binary()) :: :ok | Pytok.Call.Result.error()
  def append(_binary, <<>>), do: :ok

  def append({cell, creator} = binary, data) do
    size = size(binary)
    whole = div(size, @word_bytes)

    result =
      cond do
        size > @capacity ->
          with :ok <- Spill.check(cell), do: Spill.put(cell, creator, size, data)

        size + byte_size(data) > @capacity ->
          Spill.put(cell, creator, 0, words(cell, 0, size) <> data)

        true ->
          put_words(cell, @first_word + whole, words(cell, whole, rem(size, @word_bytes)) <> data)
      end

    with :ok <- result, do: :atomics.add(cell, @size, byte_size(data))
  end

  @spec close(t()) :: :ok
  def close({cell, _creator} = binary) do
    write(binary, <<>>)
    :atomics.put(cell, @size, @closed)
  end

  # A decode stream's usual state has up to three words, and is read at every step.
  defp words(cell, first, size) when size <= @word_bytes,
    do: <<word(cell, first) >>> (8 * (@word_bytes - size))::size(size)-unit(8)>>

  defp words(cell, first, size) when size <= 3 * @word_bytes do
    three = <<word(cell, first)::56, word(cell, first + 1)::56, word(cell, first + 2)::56>>
    binary_part(three, 0, size)
  end

  defp words(cell, first, size) do
    indices = first..(first + div(size, @word_bytes))
    binary_part(for(index <- indices, into: <<>>, do: <<word(cell, index)::56>>), 0, size)
  end

  defp word(cell, index), do: :atomics.get(cell, @first_word + index)

  defp put_words(cell, index, <<word::56, rest::binary>>) do
    :atomics.put(cell, index, word)
    put_words(cell, index + 1, rest)
  end

  defp put_words(cell, index, tail) do
    <<word::56, _::binary>> = <<tail::binary, 0::56>>
    :atomics.put(cell, index, word)
  end
end
