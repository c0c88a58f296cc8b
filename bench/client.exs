# The Elixir side of measure.py: one job, in a msgpack file, on a pool of one worker.

defmodule Bench do
  alias Tokenizers.{Encoding, Tokenizer}

  def measure(%{"work" => "load"} = job) do
    Pytok.info()

    {microseconds, {:ok, _}} = :timer.tc(fn -> Tokenizer.encode(load(job), "Hello world") end)

    # The worker tidies up after its answer, and has done so when it gives the next.
    Pytok.info()
    [%{os_pid: pid}] = Pytok.Pool.workers(Bench)
    {kilobytes, 0} = System.cmd("ps", ["-o", "rss=", "-p", "#{pid}"])
    "[#{microseconds / 1.0e6}, #{1024 * String.to_integer(String.trim(kilobytes))}]"
  end

  def measure(%{"work" => "chat_" <> work} = job) do
    {:ok, tokenizer} = Pytok.load(job["tokenizer"])
    opts = if work == "fit", do: [max_tokens: job["max_tokens"]], else: []
    function = String.to_atom(work)

    call = fn messages ->
      {:ok, result} = apply(Pytok.Chat, function, [tokenizer, messages, opts])
      if work == "encode", do: Encoding.get_ids(result), else: result
    end

    Enum.each(job["warm_up"], call)

    if job["check"],
      do: digest(Enum.map(job["timed"], call)),
      else: "#{elem(:timer.tc(fn -> Enum.each(job["timed"], call) end), 0) / 1.0e6}"
  end

  def measure(%{"check" => true} = job),
    do: job |> load() |> run(job["work"], job["timed"], &row/1) |> digest()

  # Each list of ids is made just before its call, as a caller's would be. Lists that have lived
  # through a collection together are interleaved in memory, and reading one misses at every id.
  def measure(%{"work" => "decode"} = job) do
    tokenizer = load(job)
    run(tokenizer, "decode", job["warm_up"], &discard/1)

    times =
      for packed <- Enum.map(job["timed"], &:erlang.term_to_binary/1) do
        {time, {:ok, _}} =
          :timer.tc(Tokenizer, :decode, [tokenizer, :erlang.binary_to_term(packed)])

        time
      end

    "#{Enum.sum(times) / 1.0e6}"
  end

  def measure(job) do
    tokenizer = load(job)
    run(tokenizer, job["work"], job["warm_up"], &discard/1)
    shares = Enum.chunk_every(job["timed"], ceil(length(job["timed"]) / job["callers"]))

    parent = self()

    callers =
      for share <- shares do
        Task.async(fn ->
          # Moves the inputs to the old heap, as copying them is the benchmark's own cost.
          for type <- [:major, :minor], do: :erlang.garbage_collect(self(), type: type)
          send(parent, :ready)
          receive do: (:go -> length(run(tokenizer, job["work"], share, &discard/1)))
        end)
      end

    for _ <- callers, do: receive(do: (:ready -> :ok))

    {microseconds, _} =
      :timer.tc(fn ->
        for caller <- callers, do: send(caller.pid, :go)
        Task.await_many(callers, :infinity)
      end)

    "#{microseconds / 1.0e6}"
  end

  defp load(job) do
    {:ok, tokenizer} = Tokenizer.from_file(job["tokenizer"])
    tokenizer
  end

  defp run(tokenizer, "count", texts, keep) do
    {:ok, counts} = Pytok.count(tokenizer, texts, add_special_tokens: false)
    Enum.map(counts, keep)
  end

  defp run(tokenizer, work, inputs, keep) do
    call = if work == "encode", do: &Tokenizer.encode/2, else: &Tokenizer.decode/2

    for input <- inputs do
      {:ok, result} = call.(tokenizer, input)
      keep.(result)
    end
  end

  defp digest(rows) do
    lines = Enum.map_join(rows, "\n", &Enum.join(&1, ","))
    inspect(Base.encode16(:erlang.md5(lines), case: :lower))
  end

  defp discard(_result), do: nil

  defp row(%Encoding{} = encoding) do
    offsets = Enum.flat_map(Encoding.get_offsets(encoding), &Tuple.to_list/1)
    later = [:get_word_ids, :get_type_ids, :get_attention_mask, :get_special_tokens_mask]

    Encoding.get_ids(encoding) ++
      Encoding.get_tokens(encoding) ++
      offsets ++ Enum.flat_map(later, &apply(Encoding, &1, [encoding]))
  end

  defp row(other), do: [other]
end

Application.put_env(:tokenizers, :pool, false)
{:ok, _} = Pytok.Pool.start_link(name: Bench, size: 1)
[path] = System.argv()
path |> File.read!() |> Pytok.Call.Msgpack.decode!() |> Bench.measure() |> IO.puts()
