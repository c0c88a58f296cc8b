defmodule Pytok.Call.Batch do
  @moduledoc false
  # Sends a list of inputs as one request, or in slices over the workers if it is large.

  import Bitwise

  require Record

  alias Pytok.Call.{Client, Footprint, Msgpack, Result, TextOptions}
  alias Pytok.Encoding.Run
  alias Pytok.Pool.{Config, Directory}
  alias Pytok.Support.Binaries
  alias Tokenizers.Tokenizer

  @smallest_slice 32 * 1024
  @largest_slice 256 * 1024
  # An input costs about as much as this many bytes of its text.
  @bytes_per_input 64

  defguardp is_id(id) when id >>> 32 == 0

  @typedoc "Makes results of a slice's packed answers, given the pool and its `max_result_bytes`."
  @type reader :: (binary(), Pytok.pool(), pos_integer() -> list())

  Record.defrecordp(:job, [:tokenizer, :config, :operation, :arguments, :read, indexed: false])

  @doc """
  For operations on texts and pairs.

  `read` gets each slice's answers as they come, so that not all answers are held.
  The option `:leading_arguments` has those that the operation takes right after the inputs.
  """
  @spec texts(Tokenizer.t(), atom(), term(), TextOptions.t(), reader()) :: Result.t(list())
  def texts(tokenizer, operation, inputs, options, read \\ &__MODULE__.read_values/3) do
    %{add_special_tokens: add_special, timeout: timeout} = options
    config = Directory.config(tokenizer.pool)

    with {:ok, bytes} <- text_size(inputs, 0, 0),
         :ok <- Config.check_limit(config, :max_text_bytes, bytes, "the text's size in bytes"),
         :ok <- check_count(config, operation, inputs) do
      guard = TextOptions.guard_arguments(options)

      job(
        tokenizer: tokenizer,
        config: config,
        operation: operation,
        arguments: Map.get(options, :leading_arguments, []) ++ [add_special | guard],
        # A guard's error names the input by its place in the whole batch.
        indexed: guard != [] and not match?([_], inputs),
        read: read
      )
      |> run(inputs, bytes, timeout)
      |> name_bad_input(inputs)
    end
  end

  @doc "The reader for answers that are results as they are."
  @spec read_values(binary(), Pytok.pool(), pos_integer()) :: list()
  def read_values(payload, _pool, _limit), do: Msgpack.decode!(payload)

  # Even an empty input has a result, so very many of them are refused before any work.
  defp check_count(config, operation, inputs) do
    count = length(inputs)

    least =
      case operation do
        :count -> Footprint.numbers(count)
        :encode -> Footprint.encodings(count, 1, 0)
        _ids_or_decode -> Footprint.binaries(count, 0)
      end

    Footprint.check(config.max_result_bytes, least, "the results")
  end

  # A worker sees only its slice of a batch, so it can't tell which input was the bad one.
  defp name_bad_input({:error, reason} = error, [_, _ | _] = inputs)
       when elem(reason, 0) == :invalid do
    inputs
    |> Stream.with_index()
    |> Enum.find_value(error, fn {input, index} ->
      texts = if is_tuple(input), do: Tuple.to_list(input), else: [input]

      if position = Enum.find_value(texts, &first_bad_byte/1) do
        message = "text is not valid UTF-8 at byte #{position}, in the input at index #{index}"
        Result.error(:invalid_input, message, %{index: index, position: position})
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

  defp text_size([], _index, bytes), do: {:ok, bytes}

  defp text_size([text | rest], index, bytes) when is_binary(text),
    do: text_size(rest, index + 1, bytes + byte_size(text))

  defp text_size([{a, b} | rest], index, bytes) when is_binary(a) and is_binary(b),
    do: text_size(rest, index + 1, bytes + byte_size(a) + byte_size(b))

  defp text_size([_other | _], index, _bytes) do
    message = "input must be either a string or a tuple of two strings"
    Result.error(:invalid_input, message, %{index: index})
  end

  defp text_size(_other, _index, _bytes), do: Result.invalid("expected a list of inputs")

  @doc "Decodes lists of ids, or binaries of packed ones."
  @spec decode(Tokenizer.t(), term(), boolean(), timeout() | nil) :: Result.t([String.t()])
  def decode(tokenizer, batch, skip_special_tokens, timeout) when is_list(batch) do
    config = Directory.config(tokenizer.pool)

    with :ok <- check_count(config, :decode, batch),
         {:ok, packed, bytes} <- pack_batch(batch, config, [], 0) do
      job(
        tokenizer: tokenizer,
        config: config,
        operation: :decode,
        arguments: [skip_special_tokens],
        read: &__MODULE__.read_values/3
      )
      |> run(packed, bytes, timeout)
    end
  end

  def decode(_tokenizer, _other, _skip, _timeout),
    do: Result.invalid("expected a list of id lists")

  defp pack_batch([], _config, done, bytes), do: {:ok, :lists.reverse(done), bytes}

  # The check comes after each list, as a small batch can hold one long list very many times.
  defp pack_batch([ids | rest], config, done, bytes) do
    with {:ok, packed} <- pack_ids(ids),
         bytes = bytes + byte_size(packed),
         :ok <- Config.check_limit(config, :max_text_bytes, bytes, "the ids' size in bytes"),
         do: pack_batch(rest, config, [Binaries.detach(packed) | done], bytes)
  end

  @spec pack_ids(term()) :: Result.t(binary())
  def pack_ids(packed) when is_binary(packed) and rem(byte_size(packed), 4) == 0,
    do: {:ok, packed}

  def pack_ids(ids) do
    if <<1::native-16>> == <<1::little-16>>, do: pack_pairs(ids, <<>>), else: pack_ids(ids, <<>>)
  end

  # Each append, and each number in it, costs more than an id does. So on a little-endian machine
  # eight ids go at a time, as four numbers of 64 bits. Their union is an id only if they all are.
  defp pack_pairs([a, b, c, d, e, f, g, h | rest], packed)
       when is_id(a ||| b ||| c ||| d ||| e ||| f ||| g ||| h) do
    pack_pairs(
      rest,
      <<packed::binary, a ||| b <<< 32::little-64, c ||| d <<< 32::little-64,
        e ||| f <<< 32::little-64, g ||| h <<< 32::little-64>>
    )
  end

  defp pack_pairs(rest, packed), do: pack_ids(rest, packed)

  defp pack_ids([], packed), do: {:ok, packed}

  defp pack_ids([id | rest], packed) when is_id(id),
    do: pack_ids(rest, <<packed::binary, id::native-32>>)

  defp pack_ids(_other, _packed), do: bad_ids()

  @spec bad_ids() :: Result.error()
  def bad_ids, do: Result.invalid("expected a list of token ids, each from 0 to 4294967295")

  @spec unpack_ids(binary()) :: [non_neg_integer()]
  def unpack_ids(packed), do: Run.unpack_ids(packed, [])

  @doc "As `unpack_ids/1`, unless the list would be over the pool's `max_result_bytes`."
  @spec unpack_ids(binary(), Pytok.pool()) :: Result.t([non_neg_integer()])
  def unpack_ids(packed, pool) do
    bytes = Footprint.numbers(div(byte_size(packed), 4))

    with :ok <- Footprint.check(Directory.config(pool).max_result_bytes, bytes, "the ids"),
         do: {:ok, unpack_ids(packed)}
  end

  defp run(job(config: config) = job, inputs, bytes, timeout) do
    cost = bytes + @bytes_per_input * length(inputs)

    if cost < 2 * @smallest_slice or match?([_], inputs) do
      answers = call(job, inputs, 0, timeout)
      with {:ok, results, _bytes} <- take_in(answers, job, 0), do: {:ok, results}
    else
      spread(job, inputs, cost, Client.deadline(timeout || config.timeout))
    end
  end

  defp call(job, inputs, first_index, timeout) do
    job(tokenizer: tokenizer, config: config, operation: operation, arguments: rest) = job
    %Tokenizer{pool: pool, key: key, parts: parts} = tokenizer
    rest = if job(job, :indexed), do: rest ++ [first_index], else: rest
    arguments = [{:bin, key}, to_wire(inputs) | rest]

    case Client.call_packed(pool, config, operation, arguments, parts, timeout) do
      # A worker that was not told where the slice starts counts its inputs from 0.
      {:error, {cause, message, kind, %{index: index} = details}} when not job(job, :indexed) ->
        {:error, {cause, message, kind, %{details | index: first_index + index}}}

      result ->
        result
    end
  end

  defp to_wire([{first, second} | rest]), do: [[{:bin, first}, {:bin, second}] | to_wire(rest)]
  defp to_wire([data | rest]), do: [{:bin, data} | to_wire(rest)]
  defp to_wire([]), do: []

  # `held` is the size of the earlier slices' results.
  defp take_in({:ok, payload}, job(tokenizer: tokenizer, config: config, read: read), held) do
    limit = config.max_result_bytes
    results = read.(payload, tokenizer.pool, limit)
    held = held + Footprint.batch(results)
    with :ok <- Footprint.check(limit, held, "the results"), do: {:ok, results, held}
  end

  defp take_in(error, _job, _held), do: error

  defp spread(job(tokenizer: tokenizer) = job, inputs, cost, deadline) do
    workers = worker_count(tokenizer.pool)
    size = cost |> div(workers) |> max(@smallest_slice) |> min(@largest_slice)

    call = fn {slice, index} ->
      {index, call(job, slice, index, Client.time_left(deadline))}
    end

    inputs
    |> Stream.unfold(&next_slice(&1, size, []))
    |> Stream.transform(0, &{[{&1, &2}], &2 + length(&1)})
    # Two for each worker, so that its next slice is in the pipe when it finishes one. They come
    # in any order, or those behind a slow one would pile up uncounted.
    |> Task.async_stream(call, max_concurrency: 2 * workers, timeout: :infinity, ordered: false)
    |> Enum.reduce_while({:ok, {[], 0}}, fn {:ok, {index, answers}}, {:ok, {done, held}} ->
      case take_in(answers, job, held) do
        {:ok, results, held} -> {:cont, {:ok, {[{index, results} | done], held}}}
        error -> {:halt, error}
      end
    end)
    |> Result.map(fn {done, _held} -> done |> List.keysort(0) |> Enum.flat_map(&elem(&1, 1)) end)
  end

  defp worker_count({:cluster, name}),
    do: Directory.config(name).size * max(length(Directory.routers(name)), 1)

  defp worker_count(name), do: Directory.config(name).size

  defp next_slice([], _room, []), do: nil

  defp next_slice(inputs, room, slice) when inputs == [] or room <= 0,
    do: {:lists.reverse(slice), inputs}

  defp next_slice([input | rest], room, slice),
    do: next_slice(rest, room - @bytes_per_input - input_size(input), [input | slice])

  defp input_size({first, second}), do: byte_size(first) + byte_size(second)
  defp input_size(data), do: byte_size(data)
end
