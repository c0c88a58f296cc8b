defmodule Tokenizers.DecodeStream do
  @moduledoc """
  Decodes one id at a time, as a model generates them.

  A stream is mutable, and is freed with its last reference. Step it from one process at a time,
  on the node that made it.

  Decoding each id alone would lose spaces and break characters. Like `DecodeStream` in
  Hugging Face's tokenizers, a step gives the text that its id adds to that of the ids before. Each
  step costs the same, however long the stream is. `Pytok.step_batch/3` steps many streams in one
  round trip to a worker.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> stream = Tokenizers.DecodeStream.new()
      iex> Enum.map([0, 1], &Tokenizers.DecodeStream.step(stream, tokenizer, &1))
      [{:ok, "a"}, {:ok, " b"}]
  """

  alias Pytok.Call.Result
  alias Pytok.Stream.{MutableBinary, Steps}

  defstruct [:cell, :skip_special_tokens]

  @type t :: %__MODULE__{}

  @doc """
  Starts a stream. `:skip_special_tokens` defaults to `false`.

  Raises `ArgumentError` for a bad option.
  """
  @spec new(keyword()) :: t()
  def new(opts \\ []) do
    options = Pytok.Support.Options.read!(opts, skip_special_tokens: {:boolean, false})

    %__MODULE__{
      cell: MutableBinary.new(<<>>),
      skip_special_tokens: options.skip_special_tokens
    }
  end

  @doc """
  The text that `id` adds, or `:out_of_range` while there is none, as inside a character.

  Give the same tokenizer at each step. It returns `{:error, message}`, and leaves the stream as
  it was, if `id` is not an unsigned 32-bit integer.

  No id breaks a stream. Bytes give U+FFFD as soon as they can't become a character, and the
  characters around them are kept. Text that is out stays as it is, even if a later id makes the
  decoder change it. For exactly the text of one decode, use `IREE.Tokenizers.DecodeStream`.
  """
  @spec step(t(), Tokenizers.Tokenizer.t(), non_neg_integer()) ::
          {:ok, String.t() | :out_of_range} | {:error, Pytok.Error.reason()}
  def step(%__MODULE__{} = stream, %Tokenizers.Tokenizer{} = tokenizer, id) do
    case Steps.one(stream, tokenizer, id) do
      {:ok, ""} -> {:ok, :out_of_range}
      result -> Result.plain(result)
    end
  end

  @doc "The stream's option, with a string key."
  @spec info(t()) :: map()
  def info(%__MODULE__{skip_special_tokens: skip}), do: %{"skip_special_tokens" => skip}

  defimpl Inspect do
    def inspect(stream, opts), do: Pytok.Support.Inspection.doc(stream, @for.info(stream), opts)
  end
end
