defmodule Pytok.Stream.Steps do
  @moduledoc false
  # The bodies of `Tokenizers.DecodeStream.step/3` and `Pytok.step_batch/3`.
  #
  # A step sends a stream's state and an id, and gets `[text, state]` back. States are written only
  # once the whole reply is there, so a request can be retried, and one that fails changes nothing.
  # Most steps leave the state as it was, and then nothing is written.

  alias Pytok.Call.{Batch, Client, Footprint, Msgpack, Result}
  alias Pytok.Definition.Value
  alias Pytok.Pool.{Config, Directory}
  alias Pytok.Stream.MutableBinary
  alias Pytok.Support.Options
  alias Tokenizers.{DecodeStream, Tokenizer}

  @schema Options.prepare([{:timeout, {:timeout, nil}}, Result.errors_option()])

  # The msgpack tags of lists of two and of three, and of a `bin` with an 8-bit size.
  @two 0x92
  @three 0x93
  @short_bin 0xC4

  defguardp is_id(id) when is_integer(id) and id >= 0 and id <= 0xFFFFFFFF

  @spec one(DecodeStream.t(), Tokenizer.t(), term()) :: Result.t(String.t())
  def one(%{cell: cell, skip_special_tokens: skip}, tokenizer, id) when is_id(id) do
    config = Directory.config(tokenizer.pool)

    with {:ok, state} <- MutableBinary.read(cell),
         {:ok, payload} <- call(tokenizer, config, :decode_step, [{:bin, state}, id, skip], nil),
         do: {:ok, hd(advance(payload, [{cell, state, id, skip}]))}
  end

  def one(_stream, _tokenizer, _id), do: Batch.bad_ids()

  @spec batch(Pytok.tokenizer(), term(), keyword()) :: Pytok.result([String.t()])
  def batch(tokenizer, pairs, opts) do
    options = Options.read!(opts, @schema)
    tokenizer = Value.of(tokenizer)
    config = Directory.config(tokenizer.pool)

    with {:ok, steps} <- read_states(pairs, []),
         :ok <- check_limits(config, length(steps)),
         :ok <- check_distinct(steps),
         {:ok, results} <- ask(tokenizer, config, steps, options.timeout) do
      {:ok, advance(results, steps)}
    end
    |> Result.public(options.errors)
  end

  defp read_states([], steps), do: {:ok, :lists.reverse(steps)}

  defp read_states([{%{__struct__: DecodeStream, cell: cell} = stream, id} | rest], steps)
       when is_id(id) do
    with {:ok, state} <- MutableBinary.read(cell),
         do: read_states(rest, [{cell, state, id, stream.skip_special_tokens} | steps])
  end

  defp read_states([_other | _], steps) do
    "expected a Tokenizers.DecodeStream and an id from 0 to 4294967295"
    |> invalid_at(length(steps))
  end

  defp read_states(_other, _steps), do: Result.invalid("expected a list of {stream, id}")

  defp check_limits(config, count) do
    with :ok <- Config.check_limit(config, :max_text_bytes, 4 * count, "the ids' size in bytes"),
         do: Footprint.check(config.max_result_bytes, Footprint.binaries(count, 0), "the results")
  end

  # Two steps of one stream would both start from its old state, and give wrong text.
  defp check_distinct(steps) do
    cells = for {cell, _state, _id, _skip} <- steps, do: cell

    if length(:lists.usort(cells)) == length(cells),
      do: :ok,
      else: invalid_at("a stream can take only one step in a batch", first_repeat(cells, %{}))
  end

  defp first_repeat([cell | _], seen) when is_map_key(seen, cell), do: map_size(seen)
  defp first_repeat([cell | rest], seen), do: first_repeat(rest, Map.put(seen, cell, true))

  defp invalid_at(message, index),
    do: Result.error(:invalid_input, "#{message}, at index #{index}", %{index: index})

  # Gives the msgpack of the steps' results, one after another.
  defp ask(_tokenizer, _config, [], _timeout), do: {:ok, <<>>}

  defp ask(tokenizer, config, steps, timeout) do
    deadline = Client.deadline(timeout || config.timeout)
    arguments = [{:packed_list, length(steps), pack(steps, <<>>)}]

    case call(tokenizer, config, :decode_steps, arguments, timeout) do
      {:ok, payload} ->
        {:ok, elem(Msgpack.open_list(payload), 1)}

      error ->
        if Result.unsupported?(error),
          do: ask_each(tokenizer, config, steps, deadline),
          else: error
    end
  end

  # A worker of an earlier release has only `decode_step`.
  defp ask_each(tokenizer, config, steps, deadline) do
    steps
    |> Result.collect(fn {_cell, state, id, skip} ->
      call(tokenizer, config, :decode_step, [{:bin, state}, id, skip], Client.time_left(deadline))
    end)
    |> Result.map(&IO.iodata_to_binary/1)
  end

  defp call(%{pool: pool, key: key, parts: parts}, config, operation, arguments, timeout),
    do: Client.call_packed(pool, config, operation, [{:bin, key} | arguments], parts, timeout)

  # One binary is cheaper than a deep list to build, and to send to the worker's process.
  defp pack([], packed), do: packed

  defp pack([{_cell, state, id, skip} | rest], packed) do
    flag = if skip, do: 0xC3, else: 0xC2

    pack(
      rest,
      <<packed::binary, @three, 0xC6, byte_size(state)::32, state::binary, 0xCE, id::32, flag>>
    )
  end

  # Writes the states that changed, and gives the texts. The first clause takes the usual result,
  # whose text is a `str` of under 32 bytes.
  defp advance(
         <<@two, tag, text::binary-size(tag - 0xA0), @short_bin, size, next::binary-size(size),
           rest::binary>>,
         [{cell, state, _id, _skip} | steps]
       )
       when tag in 0xA0..0xBF do
    if next != state, do: MutableBinary.write(cell, next)
    [text | advance(rest, steps)]
  end

  defp advance(<<>>, []), do: []

  defp advance(<<results::binary>>, [{cell, _state, _id, _skip} | steps]) do
    {[text, next], rest} = Msgpack.take(results)
    MutableBinary.write(cell, next)
    [text | advance(rest, steps)]
  end
end
