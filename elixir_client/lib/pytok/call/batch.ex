defmodule Pytok.Call.Batch do
  @moduledoc false
  # Sends a list of inputs as one request, or in slices over the workers if it is large.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Definition.Value
  alias Pytok.Pool.{Config, Directory}
  alias Tokenizers.Tokenizer

  @smallest_slice 32 * 1024
  @largest_slice 256 * 1024
  # An input costs about as much as this many bytes of its text.
  @bytes_per_input 64

  defguardp is_id(id) when id in 0..0xFFFFFFFF

  @doc "For operations on texts and pairs."
  @spec texts(Tokenizer.t(), atom(), term(), boolean(), timeout() | nil) :: Result.t(list())
  def texts(tokenizer, operation, inputs, add_special_tokens, timeout) do
    config = Directory.config(tokenizer.pool)

    with {:ok, items, bytes} <- text_items(inputs, [], 0),
         :ok <- Config.check_limit(config, :max_text_bytes, bytes, "the text's size in bytes") do
      tokenizer
      |> run(operation, items, bytes, add_special_tokens, timeout || config.timeout)
      |> name_bad_input(inputs)
    end
  end

  # A worker sees only its slice of a batch, so it can't tell which input was the bad one.
  defp name_bad_input({:error, {:invalid, _message}} = error, [_, _ | _] = inputs) do
    inputs
    |> Stream.with_index()
    |> Enum.find_value(error, fn {input, index} ->
      texts = if is_tuple(input), do: Tuple.to_list(input), else: [input]

      if position = Enum.find_value(texts, &first_bad_byte/1) do
        Result.invalid(
          "text is not valid UTF-8 at byte #{position}, in the input at index #{index}"
        )
      end
    end)
  end

  defp name_bad_input(result, _inputs), do: result

  defp first_bad_byte(text) do
    case :unicode.characters_to_binary(text) do
      {_problem, valid, _rest} -> byte_size(valid)
      _valid -> nil
    end
  end

  defp text_items([], items, bytes), do: {:ok, :lists.reverse(items), bytes}

  defp text_items([text | rest], items, bytes) when is_binary(text),
    do: text_items(rest, [{:bin, text} | items], bytes + byte_size(text))

  defp text_items([{a, b} | rest], items, bytes) when is_binary(a) and is_binary(b),
    do: text_items(rest, [[{:bin, a}, {:bin, b}] | items], bytes + byte_size(a) + byte_size(b))

  defp text_items([_other | _], _items, _bytes),
    do: Result.invalid("input must be either a string or a tuple of two strings")

  defp text_items(_other, _items, _bytes), do: Result.invalid("expected a list of inputs")

  @doc "Decodes lists of ids, or binaries of packed ones."
  @spec decode(Tokenizer.t(), term(), boolean(), timeout() | nil) :: Result.t([String.t()])
  def decode(tokenizer, batch, skip_special_tokens, timeout) when is_list(batch) do
    config = Directory.config(tokenizer.pool)

    with {:ok, packed} <- Result.collect(batch, &pack_ids/1),
         bytes = :erlang.iolist_size(packed),
         :ok <- Config.check_limit(config, :max_text_bytes, bytes, "the ids' size in bytes") do
      items = Enum.map(packed, &{:bin, &1})
      run(tokenizer, :decode, items, bytes, skip_special_tokens, timeout || config.timeout)
    end
  end

  def decode(_tokenizer, _other, _skip, _timeout),
    do: Result.invalid("expected a list of id lists")

  @spec pack_ids(term()) :: Result.t(binary())
  def pack_ids(packed) when is_binary(packed) and rem(byte_size(packed), 4) == 0,
    do: {:ok, packed}

  def pack_ids(ids), do: pack_ids(ids, <<>>)

  defp pack_ids([], packed), do: {:ok, packed}

  # An append costs far more than an id does, so they go four at a time.
  defp pack_ids([a, b, c, d | rest], packed) when is_id(a) and is_id(b) and is_id(c) and is_id(d),
    do: pack_ids(rest, <<packed::binary, a::native-32, b::native-32, c::native-32, d::native-32>>)

  defp pack_ids([id | rest], packed) when is_id(id),
    do: pack_ids(rest, <<packed::binary, id::native-32>>)

  defp pack_ids(_other, _packed),
    do: Result.invalid("expected a list of token ids, each from 0 to 4294967295")

  @spec unpack_ids(binary()) :: [non_neg_integer()]
  def unpack_ids(packed), do: for(<<id::native-32 <- packed>>, do: id)

  defp run(tokenizer, operation, items, bytes, flag, timeout) do
    cost = bytes + @bytes_per_input * length(items)

    if cost < 2 * @smallest_slice or match?([_], items),
      do: Value.call(tokenizer, operation, [items, flag], timeout),
      else: spread(tokenizer, items, cost, Client.deadline(timeout), {operation, flag})
  end

  defp spread(tokenizer, items, cost, deadline, {operation, flag}) do
    workers = worker_count(tokenizer.pool)
    size = cost |> div(workers) |> max(@smallest_slice) |> min(@largest_slice)
    call = &Value.call(tokenizer, operation, [&1, flag], Client.time_left(deadline))

    items
    |> slices(size, 0, [])
    # Two for each worker, so that its next slice is in the pipe when it finishes one.
    |> Task.async_stream(call, max_concurrency: 2 * workers, timeout: :infinity)
    |> Result.collect(fn {:ok, result} -> result end)
    |> Result.map(&:lists.append/1)
  end

  defp worker_count({:cluster, name}),
    do: Directory.config(name).size * max(length(Directory.routers(name)), 1)

  defp worker_count(name), do: Directory.config(name).size

  defp slices([], _size, _filled, slice), do: [:lists.reverse(slice)]

  defp slices(items, size, filled, slice) when filled >= size,
    do: [:lists.reverse(slice) | slices(items, size, 0, [])]

  defp slices([item | rest], size, filled, slice),
    do: slices(rest, size, filled + @bytes_per_input + item_size(item), [item | slice])

  defp item_size({:bin, data}), do: byte_size(data)
  defp item_size([first, second]), do: item_size(first) + item_size(second)
end
