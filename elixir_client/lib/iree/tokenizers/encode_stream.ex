defmodule IREE.Tokenizers.EncodeStream do
  @moduledoc """
  Encodes text that comes in pieces, cut anywhere. All the ids together are those of one `encode`.

  Ids come out as soon as no later text can change them. With truncation, left padding or
  dropout, they all come at the end.

  A stream is mutable and outlives any worker. Feed it from one process at a time, on the node
  that made it. It is freed with its last reference, except that pending input over 8 KiB is kept
  until `finalize/1`, or until its creator and the processes that fed it have all exited.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> {:ok, stream} = IREE.Tokenizers.EncodeStream.new(tokenizer)
      iex> {:ok, first} = IREE.Tokenizers.EncodeStream.feed(stream, "a b")
      iex> {:ok, rest} = IREE.Tokenizers.EncodeStream.finalize(stream)
      iex> first ++ rest
      [1, 2]
  """

  alias IREE.Tokenizers.Tokenizer
  alias Pytok.Call.{Result, TextOptions}
  alias Pytok.Stream
  alias Pytok.Support.Options

  @derive {Inspect, only: []}
  defstruct [:resource]

  @type t :: %__MODULE__{}

  @doc """
  Starts a stream for one text, without calling a worker. Raises `ArgumentError` for a bad option.

  ## Options

    * `:add_special_tokens` - defaults to `true`.
    * `:special_tokens` - as in `Tokenizers.Tokenizer.encode/3`. With `:error`, the error may come
      some calls after the one that fed the token, and every later call then gives it too.
    * `:timeout` - the deadline of each call. Defaults to the pool's.
    * `:max_chunk_bytes` - has no effect.
  """
  @spec new(Tokenizer.t(), keyword()) :: {:ok, t()}
  def new(%Tokenizer{resource: tokenizer}, opts \\ []) do
    options = Options.read!(opts, TextOptions.schema() ++ [max_chunk_bytes: {:count, 65_536}])
    %{add_special_tokens: flag, timeout: timeout} = options

    stream =
      Stream.new(tokenizer, :encode_stream, flag, timeout, TextOptions.guard_arguments(options))

    {:ok, %__MODULE__{resource: stream}}
  end

  @doc """
  Adds bytes, and gives the ids that no later bytes can change, which may be none.

  If it gives an error, the bytes were not added, so after a `:timeout` feed the same chunk again.

  A chunk may end inside a character. Bytes that can't be UTF-8 are `:invalid_argument`, and a
  finalized stream gives an error.
  """
  @spec feed(t(), binary()) :: Tokenizer.result([non_neg_integer()])
  def feed(%__MODULE__{resource: stream}, chunk) when is_binary(chunk),
    do: stream |> Stream.feed(chunk) |> Result.iree()

  def feed(%__MODULE__{}, _chunk), do: {:error, {:invalid_argument, "expected a binary chunk"}}

  @doc """
  Ends the stream, and gives the remaining ids, with any special tokens that close the text.

  Text that ends inside a character is `:invalid_argument`. Once this has succeeded, every call on
  the stream gives an error.
  """
  @spec finalize(t()) :: Tokenizer.result([non_neg_integer()])
  def finalize(%__MODULE__{resource: stream}), do: stream |> Stream.finalize() |> Result.iree()
end
