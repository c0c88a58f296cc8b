defmodule Tokenizers.DecodeStream do
  @moduledoc """
  Decodes one id at a time, as a model generates them.

  A stream is mutable, and is freed with its last reference. Step it from one process at a time,
  on the node that made it.

  Decoding each id alone would lose spaces and break characters. The method here is that of
  `DecodeStream` in Hugging Face's tokenizers: decode the new id after the ids of the last output,
  and give only the text that it adds.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> stream = Tokenizers.DecodeStream.new()
      iex> Enum.map([0, 1], &Tokenizers.DecodeStream.step(stream, tokenizer, &1))
      [{:ok, "a"}, {:ok, " b"}]
  """

  alias Pytok.Call.{Batch, Result}
  alias Pytok.Stream.MutableBinary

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
      cell: MutableBinary.new(pack(0, "", <<>>)),
      skip_special_tokens: options.skip_special_tokens
    }
  end

  @doc """
  The text that `id` adds, or `:out_of_range` while there is none, as inside a character.

  Give the same tokenizer at each step. It returns `{:error, message}`, and leaves the stream as
  it was, if `id` is not an unsigned 32-bit integer or would change text that the stream has
  already given.
  """
  @spec step(t(), Tokenizers.Tokenizer.t(), non_neg_integer()) ::
          {:ok, String.t() | :out_of_range} | {:error, Pytok.Error.reason()}
  def step(%__MODULE__{cell: cell} = stream, %Tokenizers.Tokenizer{} = tokenizer, id) do
    # The ids start with those of the last output, whose text is `prefix`.
    with {:ok, new} <- Batch.pack_ids([id]),
         {:ok, <<used::32, size::32, prefix::binary-size(size), ids::binary>>} <-
           MutableBinary.read(cell),
         fresh = binary_part(ids, used, byte_size(ids) - used) <> new,
         {:ok, [text, next_prefix]} <-
           Batch.decode(tokenizer, [ids <> new, fresh], stream.skip_special_tokens, nil) do
      cond do
        byte_size(text) <= size or String.ends_with?(text, "\uFFFD") ->
          with :ok <- MutableBinary.append(cell, new), do: {:ok, :out_of_range}

        String.starts_with?(text, prefix) ->
          MutableBinary.write(cell, pack(byte_size(fresh), next_prefix, fresh))
          {:ok, binary_part(text, size, byte_size(text) - size)}

        true ->
          Result.invalid("the id #{id} changes text that the stream has already given")
      end
    end
    |> Result.plain()
  end

  @doc "The stream's option, with a string key."
  @spec info(t()) :: map()
  def info(%__MODULE__{skip_special_tokens: skip}), do: %{"skip_special_tokens" => skip}

  defp pack(used, prefix, ids),
    do: <<used::32, byte_size(prefix)::32, prefix::binary, ids::binary>>

  defimpl Inspect do
    def inspect(stream, opts), do: Pytok.Support.Inspection.doc(stream, @for.info(stream), opts)
  end
end
