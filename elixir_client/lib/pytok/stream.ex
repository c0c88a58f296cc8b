defmodule Pytok.Stream do
  @moduledoc false
  # Drives a worker's `encode_stream` or `decode_stream`. The state stays on this side, so any
  # worker can go on with it, and a call that fails leaves the stream as it was.

  alias Pytok.Call.{Batch, Result}
  alias Pytok.Definition.Value
  alias Pytok.Stream.MutableBinary

  @header_size 40

  defstruct [:tokenizer, :operation, :flag, :more_arguments, :timeout, :cell, :unfinished]

  @opaque t :: %__MODULE__{}

  @typedoc "Ids from an encode stream, and text from a decode stream."
  @type output :: [non_neg_integer()] | String.t()

  @spec new(Tokenizers.Tokenizer.t(), atom(), boolean(), timeout() | nil, list()) :: t()
  def new(tokenizer, operation, flag, timeout, more_arguments \\ []) do
    cell = MutableBinary.new(<<0::size(@header_size * 8)>>)

    %__MODULE__{
      tokenizer: tokenizer,
      operation: operation,
      flag: flag,
      more_arguments: more_arguments,
      timeout: timeout,
      cell: cell,
      # The bytes of a character that is not complete yet, as one number.
      unfinished: :atomics.new(1, [])
    }
  end

  @spec feed(t(), binary()) :: Result.t(output())
  def feed(%__MODULE__{cell: cell} = stream, data) do
    size = MutableBinary.size(cell)
    unfinished = unfinished_after(stream, data)

    # Bad text goes to the worker, which refuses it before it can spoil the state.
    result =
      if unfinished && size >= 0 && size + byte_size(data) < MutableBinary.mark(cell) do
        with :ok <- MutableBinary.append(cell, data), do: output(stream, "")
      else
        with {:ok, [packed, state, wait_for]} <- advance(stream, data, false),
             {:ok, output} <- output(stream, packed) do
          MutableBinary.write(cell, state)
          MutableBinary.put_mark(cell, wait_for)
          {:ok, output}
        end
      end

    with {:ok, _} <- result do
      :atomics.put(stream.unfinished, 1, :binary.decode_unsigned(unfinished || ""))
      result
    end
  end

  defp unfinished_after(%{operation: :decode_stream}, _ids), do: ""

  defp unfinished_after(stream, data) do
    number = :atomics.get(stream.unfinished, 1)
    before = if number == 0, do: "", else: :binary.encode_unsigned(number)

    case :unicode.characters_to_binary(before <> data) do
      {:error, _valid, _rest} -> nil
      {:incomplete, _valid, rest} -> rest
      _valid -> ""
    end
  end

  @spec finalize(t()) :: Result.t(output())
  def finalize(%__MODULE__{} = stream) do
    with {:ok, [packed | _]} <- advance(stream, "", true),
         {:ok, output} <- output(stream, packed) do
      MutableBinary.close(stream.cell)
      {:ok, output}
    end
  end

  defp output(%{operation: :decode_stream}, text), do: {:ok, text}
  defp output(stream, ids), do: Batch.unpack_ids(ids, stream.tokenizer.pool)

  defp advance(stream, data, final) do
    with {:ok, state} <- MutableBinary.read(stream.cell),
         do:
           Value.call(
             stream.tokenizer,
             stream.operation,
             [{:bin, state <> data}, stream.flag, final | stream.more_arguments],
             stream.timeout
           )
  end
end
