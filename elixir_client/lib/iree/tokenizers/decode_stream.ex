defmodule IREE.Tokenizers.DecodeStream do
  @moduledoc """
  Decodes ids that come in pieces. All the text together is that of one `decode`.

  Text comes out as soon as no later id can change it, so it is always valid UTF-8. A stream is
  used and freed as an `IREE.Tokenizers.EncodeStream` is.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> {:ok, stream} = IREE.Tokenizers.DecodeStream.new(tokenizer)
      iex> {:ok, first} = IREE.Tokenizers.DecodeStream.feed(stream, [1, 2])
      iex> {:ok, rest} = IREE.Tokenizers.DecodeStream.finalize(stream)
      iex> first <> rest
      "a b"
  """

  alias IREE.Tokenizers.Tokenizer
  alias Pytok.Call.Result
  alias Pytok.Stream

  @derive {Inspect, only: []}
  defstruct [:resource]

  @type t :: %__MODULE__{}

  @doc "Starts a stream, with the options of `IREE.Tokenizers.Tokenizer.decode/3`."
  @spec new(Tokenizer.t(), keyword()) :: {:ok, t()}
  def new(%Tokenizer{resource: tokenizer}, opts \\ []) do
    options =
      Pytok.Support.Options.read!(opts,
        skip_special_tokens: {:boolean, true},
        timeout: {:timeout, nil}
      )

    {:ok,
     %__MODULE__{
       resource:
         Stream.new(tokenizer, :decode_stream, options.skip_special_tokens, options.timeout)
     }}
  end

  @doc """
  Adds ids, and gives the text that is now settled.

  The text may be `""`. Anything but a list of unsigned 32-bit integers is `:invalid_argument`,
  and a finalized stream gives an error.
  """
  @spec feed(t(), [non_neg_integer()]) :: Tokenizer.result(String.t())
  def feed(%__MODULE__{resource: stream}, ids) when is_list(ids),
    do:
      Result.iree(
        with({:ok, packed} <- Pytok.Call.Batch.pack_ids(ids), do: Stream.feed(stream, packed))
      )

  def feed(%__MODULE__{}, _ids), do: {:error, {:invalid_argument, "expected a list of token ids"}}

  @doc "Ends the stream, and gives the remaining text."
  @spec finalize(t()) :: Tokenizer.result(String.t())
  def finalize(%__MODULE__{resource: stream}), do: stream |> Stream.finalize() |> Result.iree()
end
