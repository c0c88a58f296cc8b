defmodule Pytok.Stream do
  @moduledoc false
  # Drives a worker's `encode_stream` or `decode_stream`. The state stays on this side, so any
  # worker can go on with it, and a call that fails leaves the stream as it was.

  alias Pytok.{Result, Value}
  alias Pytok.Stream.Cell

  @header_size 40

  defstruct [:tokenizer, :operation, :flag, :timeout, :cell]

  @opaque t :: %__MODULE__{}

  @spec new(Tokenizers.Tokenizer.t(), atom(), boolean(), timeout() | nil) :: t()
  def new(tokenizer, operation, flag, timeout) do
    cell = Cell.new(<<0::size(@header_size * 8)>>)

    %__MODULE__{
      tokenizer: tokenizer,
      operation: operation,
      flag: flag,
      timeout: timeout,
      cell: cell
    }
  end

  @spec feed(t(), binary()) :: Result.t(binary())
  def feed(%__MODULE__{cell: cell} = stream, data) do
    size = Cell.size(cell)

    if size >= 0 and size + byte_size(data) < Cell.mark(cell) do
      Cell.append(cell, data)
      {:ok, ""}
    else
      with {:ok, [output, state, wait_for]} <- advance(stream, data, false) do
        Cell.write(cell, state)
        Cell.put_mark(cell, wait_for)
        {:ok, output}
      end
    end
  end

  @spec finalize(t()) :: Result.t(binary())
  def finalize(%__MODULE__{} = stream) do
    with {:ok, [output | _]} <- advance(stream, "", true) do
      Cell.close(stream.cell)
      {:ok, output}
    end
  end

  defp advance(stream, data, final) do
    with {:ok, state} <- Cell.read(stream.cell),
         do:
           Value.call(
             stream.tokenizer,
             stream.operation,
             [{:bin, state <> data}, stream.flag, final],
             stream.timeout
           )
  end
end
