# The Elixir side of measure.py. Each cell of a job gets a new pool, whose workers have seen no text.

Code.require_file("job.exs", __DIR__)
Code.require_file("echo.exs", __DIR__)

defmodule Bench.Work do
  @moduledoc "Each kind of work, as a function of one input."

  alias Tokenizers.{DecodeStream, Encoding, Tokenizer}

  def call("encode", tokenizer, _job), do: &ok(Tokenizer.encode(tokenizer, &1))
  def call("encode_batch", tokenizer, _job), do: &ok(Tokenizer.encode_batch(tokenizer, &1))
  def call("decode", tokenizer, _job), do: &ok(Tokenizer.decode(tokenizer, &1))
  def call("id_to_token", tokenizer, _job), do: &Tokenizer.id_to_token(tokenizer, &1)
  def call("token_to_id", tokenizer, _job), do: &Tokenizer.token_to_id(tokenizer, &1)

  def call("get_ids", tokenizer, _job),
    do: &Encoding.get_ids(ok(Tokenizer.encode(tokenizer, &1)))

  def call("every_getter", tokenizer, _job),
    do: &every_getter(ok(Tokenizer.encode(tokenizer, &1)))

  def call("count", tokenizer, _job),
    do: &ok(Pytok.count(tokenizer, &1, add_special_tokens: false))

  # These are the calls of `Bumblebee.apply_tokenizer/2` on one text.
  def call("bumblebee", tokenizer, %{"length" => length, "pad_token" => pad_token}) do
    tokenizer = Tokenizer.set_truncation(tokenizer, max_length: length, direction: :right)

    fn text ->
      {:ok, [encoding]} = Tokenizer.encode_batch(tokenizer, [text], add_special_tokens: true)
      Encoding.n_tokens(encoding)
      pad_id = Tokenizer.token_to_id(tokenizer, pad_token)
      options = [pad_id: pad_id, pad_token: pad_token, direction: :right]
      padded = Encoding.pad(encoding, length, options)

      [
        Encoding.get_u32_ids(padded),
        Encoding.get_u32_attention_mask(padded),
        Encoding.get_u32_type_ids(padded)
      ]
    end
  end

  def call("chat_encode", tokenizer, _job),
    do: &Encoding.get_ids(ok(Pytok.Chat.encode(tokenizer, &1)))

  def call("chat_encode_as_given", tokenizer, _job),
    do: &Encoding.get_ids(ok(Pytok.Chat.encode(tokenizer, &1, adapt: false, on_loss: :ignore)))

  def call("chat_count", tokenizer, _job), do: &ok(Pytok.Chat.count(tokenizer, &1))

  def call("chat_fit", tokenizer, %{"max_tokens" => max_tokens} = job),
    do: &ok(Pytok.Chat.fit(tokenizer, &1, max_tokens: max_tokens, jinja: job["jinja"]))

  def call("decode_each", tokenizer, _job),
    do: &Enum.each(&1, fn id -> ok(Tokenizer.decode(tokenizer, [id])) end)

  def call("step_each", tokenizer, _job) do
    fn ids ->
      stream = DecodeStream.new()
      for id <- ids, do: ok(DecodeStream.step(stream, tokenizer, id))
    end
  end

  # It takes replies of one length, and gives a list of texts for each step.
  def call("step_batch", tokenizer, _job) do
    fn replies ->
      streams = for _reply <- replies, do: DecodeStream.new()
      Enum.zip_with(replies, &ok(Pytok.step_batch(tokenizer, Enum.zip(streams, &1))))
    end
  end

  def call("reply_stream", tokenizer, job),
    do: &Stream.run(Pytok.Chat.stream(tokenizer, &1, jinja: job["jinja"]))

  defp ok({:ok, result}), do: result

  defp every_getter(encoding) do
    [
      Encoding.get_ids(encoding),
      Encoding.get_tokens(encoding),
      Encoding.get_offsets(encoding),
      Encoding.get_word_ids(encoding),
      Encoding.get_type_ids(encoding),
      Encoding.get_attention_mask(encoding),
      Encoding.get_special_tokens_mask(encoding),
      Encoding.get_sequence_ids(encoding),
      length(Encoding.get_overflowing(encoding))
    ]
  end

  @doc "The rows of some inputs. `digest` in measure.py gives the same."
  def rows("encode_batch", call, texts), do: Enum.map(call.(texts), &Encoding.get_ids/1)
  def rows("step_batch", call, replies), do: Enum.zip_with(call.(replies), &row("step_each", &1))
  def rows(work, call, inputs), do: Enum.map(inputs, &row(work, call.(&1)))

  @doc "What is checked of a result. `row_of` in measure.py gives the same."
  def row("encode", encoding), do: row("every_getter", every_getter(encoding))
  def row("step_each", texts), do: [texts |> Enum.filter(&is_binary/1) |> Enum.join()]
  def row("bumblebee", columns), do: for(column <- columns, <<n::native-32 <- column>>, do: n)

  def row("every_getter", [ids, tokens, offsets | others]),
    do: List.flatten([ids, tokens, Enum.map(offsets, &Tuple.to_list/1), others])

  def row(_work, result), do: List.flatten([result])
end

defmodule Bench.Cells do
  @moduledoc "Warms up, times and checks each cell."

  alias Bench.{Echo, Job, Work}

  def measure(job) do
    tokenizer = with_pool([size: 1], fn -> load(job) end)
    {cells, job} = Map.pop!(job, "cells")
    Enum.map(cells, &measure(&1, tokenizer, job))
  end

  defp load(job) do
    load = if job["with_config"], do: &Pytok.load/1, else: &Tokenizers.Tokenizer.from_file/1
    {:ok, tokenizer} = load.(job["tokenizer"])
    tokenizer
  end

  defp with_pool(options, fun) do
    pool = Job.start_pool(options)
    result = fun.()
    Supervisor.stop(pool)
    result
  end

  defp measure(%{"work" => "echo"} = cell, _tokenizer, _job) do
    echo = Echo.start_link(cell["program"])
    seconds = warm_and_time(cell, fn text -> ^text = Echo.call(echo, text) end)
    Echo.stop(echo)
    %{"seconds" => seconds}
  end

  defp measure(%{"work" => work} = cell, tokenizer, job) do
    # Many callers get a pool of the default size.
    with_pool(if(cell["callers"], do: [], else: [size: 1]), fn ->
      call = Work.call(work, tokenizer, job)
      seconds = warm_and_time(cell, call)
      checked = Enum.take(cell["timed"], job["check"] || 0)
      lines = work |> Work.rows(call, checked) |> Enum.map_join("\n", &Enum.join(&1, ","))
      %{"seconds" => seconds, "digest" => Base.encode16(:erlang.md5(lines), case: :lower)}
    end)
  end

  defp warm_and_time(cell, call) do
    seconds(cell, in_batches(cell["warm_up"], cell["batch"]), call)
    seconds(cell, in_batches(cell["timed"], cell["batch"]), call)
  end

  defp in_batches(inputs, nil), do: inputs
  defp in_batches(inputs, size), do: Enum.chunk_every(inputs, size)

  defp seconds(%{"work" => "count"}, texts, call), do: Job.seconds(fn -> call.(texts) end)

  # Each list of ids is made just before its call, as a caller's would be. Lists that have lived
  # through a collection together are interleaved in memory, and reading one misses at every id.
  defp seconds(%{"work" => "decode"}, lists, call) do
    for packed <- Enum.map(lists, &:erlang.term_to_binary/1), reduce: 0 do
      total ->
        ids = :erlang.binary_to_term(packed)
        total + Job.seconds(fn -> call.(ids) end)
    end
  end

  defp seconds(cell, inputs, call) do
    parent = self()

    callers =
      for share <- Enum.chunk_every(inputs, ceil(length(inputs) / (cell["callers"] || 1))) do
        Task.async(fn ->
          # Moves the inputs to the old heap, as copying them is the benchmark's own cost.
          for type <- [:major, :minor], do: :erlang.garbage_collect(self(), type: type)
          send(parent, :ready)
          receive do: (:go -> Enum.each(share, call))
        end)
      end

    for _ <- callers, do: receive(do: (:ready -> :ok))

    Job.seconds(fn ->
      for caller <- callers, do: send(caller.pid, :go)
      Task.await_many(callers, :infinity)
    end)
  end
end

Bench.Job.run(&Bench.Cells.measure/1)
