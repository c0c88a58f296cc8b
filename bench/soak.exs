# Long runs under load and faults. Name the phases to run, or none for all:
#
#     mix run ../bench/soak.exs bursts abandoned
#
# memory       A million mixed calls over a thousand tokenizers: first on words that repeat, so that
#              any growth is a leak, and then on new words, which fill the word caches.
# workers      32 callers, while a Python worker is killed every second.
# supervisors  The same, while the pool's supervisor and our other processes are killed in turn.
# bursts       Thousands of callers at once, on a pool that has only just started.
# abandoned    32 callers, while a thousand others start long calls and die, every second.
#
# It exits with status 1 if a call fails or is wrong.

defmodule Soak do
  alias IREE.Tokenizers.EncodeStream
  alias Tokenizers.{Encoding, Model, PreTokenizer, Tokenizer}

  @callers 32
  @seconds 30
  @hello {:ok, <<15496::native-32, 995::native-32>>}

  def memory(words) do
    tokenizers = List.to_tuple(for number <- 1..1000, do: tokenizer(number))
    :persistent_term.put(__MODULE__, tokenizers)
    {:ok, streamed} = IREE.Tokenizers.Tokenizer.from_pretrained("openai-community/gpt2")
    IO.puts("\nDrawn from #{words} words:\n\n| Calls | BEAM, MB | Workers, MB |\n|---|---|---|")

    for round <- 1..10 do
      steps = 1..div(100_000, @callers)
      in_callers(fn _ -> Enum.each(steps, &mixed_call(&1, words, streamed)) end)
      for pid <- Process.list(), do: :erlang.garbage_collect(pid)
      workers = Enum.map_join(Pytok.Pool.workers(), " + ", &resident_megabytes(&1.os_pid))
      IO.puts("| #{round * 100_000} | #{div(:erlang.memory(:total), 1_000_000)} | #{workers} |")
    end
  end

  defp tokenizer(number) do
    {:ok, model} =
      Model.WordLevel.init(Map.new(1..500, &{"w#{number}-#{&1}", &1}) |> Map.put("<unk>", 0))

    {:ok, tokenizer} = Tokenizer.init(model)
    Tokenizer.set_pre_tokenizer(tokenizer, PreTokenizer.whitespace_split())
  end

  # Most calls go to a few tokenizers, and one in ten to any of them.
  defp mixed_call(step, words, streamed) do
    number = :rand.uniform(if :rand.uniform(10) == 1, do: 1000, else: 8)
    tokenizer = elem(:persistent_term.get(__MODULE__), number - 1)
    text = "w#{number}-7 #{:rand.uniform(words)}"

    case rem(step, 6) do
      0 -> [7, 0] = tokenizer |> Tokenizer.encode(text) |> elem(1) |> Encoding.get_ids()
      1 -> {:ok, "<unk>"} = Tokenizer.decode(tokenizer, [0])
      2 -> {:ok, [2, 2]} = Pytok.count(tokenizer, [text, text])
      3 -> {:ok, [_, _]} = Pytok.chunk(tokenizer, text, max_tokens: 1)
      4 -> {:error, _} = Tokenizer.encode(tokenizer, <<255>>)
      5 -> {:ok, _} = streamed |> EncodeStream.new() |> elem(1) |> EncodeStream.feed(text)
    end
  end

  def workers do
    serve_through("kills of a worker", fn _round ->
      with %{os_pid: os_pid} when os_pid != nil <- Enum.random(Pytok.Pool.workers()),
           do: :os.cmd(~c"kill -9 #{os_pid}")
    end)
  end

  def supervisors do
    others =
      for root <- [Pytok.Supervisor, Pytok.Pool],
          {_, pid, _, _} <- Supervisor.which_children(root),
          do: elem(Process.info(pid, :registered_name), 1)

    victims = others |> List.delete(Pytok.Pool) |> Enum.flat_map(&[Pytok.Pool, &1])

    serve_through("kills of a supervisor or its child", fn round ->
      victim = Enum.at(victims, rem(round, length(victims)))
      Process.exit(Process.whereis(victim), :kill)
    end)
  end

  def abandoned do
    gpt2 = gpt2()
    text = String.duplicate("Nobody will read these tokens. ", 1000)

    serve_through("rounds of 1,000 dying callers", fn _round ->
      doomed = for _ <- 1..1000, do: spawn(fn -> Tokenizer.encode(gpt2, text) end)
      Process.sleep(20)
      Enum.each(doomed, &Process.exit(&1, :kill))
    end)
  end

  # Only a burst that is larger than `max_waiting` may have calls refused.
  def bursts do
    IO.puts("\n| Callers | Answered | Overloaded | Failed or wrong | ms |\n|---|---|---|---|---|")

    for callers <- [1000, 9000, 20_000] do
      {:ok, pool} = Pytok.Pool.start_link(name: Burst, max_waiting: 10_000)
      tokenizer = Pytok.on_pool(gpt2(), Burst)
      {time, results} = :timer.tc(fn -> burst(tokenizer, callers) end)
      Supervisor.stop(pool)

      answered = Enum.count(results, &(&1 == @hello))
      refused = Enum.count(results, &(&1 == {:error, :overloaded}))
      wrong = callers - answered - refused
      IO.puts("| #{callers} | #{answered} | #{refused} | #{wrong} | #{div(time, 1000)} |")
      if wrong > 0 or answered < min(callers, 10_000), do: fail()
    end
  end

  defp burst(tokenizer, callers) do
    soak = self()
    call = fn -> send(soak, {:result, Pytok.ids(tokenizer, "Hello world")}) end
    for _ <- 1..callers, do: spawn_link(call)
    for _ <- 1..callers, do: receive(do: ({:result, result} -> result))
  end

  defp serve_through(faults, cause_fault) do
    gpt2 = gpt2()
    stop = System.monotonic_time(:millisecond) + 1000 * @seconds
    start = stop - 1000 * @seconds

    saboteur =
      Task.async(fn ->
        for round <- 1..(@seconds - 1) do
          Process.sleep(max(start + 1000 * round - System.monotonic_time(:millisecond), 0))
          cause_fault.(round)
        end
      end)

    {calls, wrong, slowest} =
      :lists.unzip3(in_callers(fn _ -> call_until(stop, gpt2, {0, 0, 0}) end))

    IO.puts(
      "\n#{length(Task.await(saboteur, :infinity))} #{faults}: #{Enum.sum(calls)} calls, " <>
        "#{Enum.sum(wrong)} failed or wrong, the slowest took #{div(Enum.max(slowest), 1000)} ms"
    )

    if Enum.sum(wrong) > 0, do: fail()
  end

  defp gpt2 do
    {:ok, gpt2} = Tokenizer.from_pretrained("openai-community/gpt2")
    gpt2
  end

  defp fail, do: System.at_exit(fn _status -> exit({:shutdown, 1}) end)

  defp call_until(stop, gpt2, {calls, wrong, slowest} = totals) do
    if System.monotonic_time(:millisecond) < stop do
      {time, result} = :timer.tc(Pytok, :ids, [gpt2, "Hello world"])
      failed = if result == @hello, do: 0, else: 1
      call_until(stop, gpt2, {calls + 1, wrong + failed, max(slowest, time)})
    else
      totals
    end
  end

  defp in_callers(work) do
    results = Task.async_stream(1..@callers, work, max_concurrency: @callers, timeout: :infinity)
    for {:ok, result} <- results, do: result
  end

  defp resident_megabytes(os_pid) do
    {kilobytes, 0} = System.cmd("ps", ["-o", "rss=", "-p", "#{os_pid}"])
    div(String.to_integer(String.trim(kilobytes)) * 1024, 1_000_000)
  end
end

phases = [
  {"memory", fn -> Enum.each([1000, 1_000_000_000], &Soak.memory/1) end},
  {"workers", &Soak.workers/0},
  {"supervisors", &Soak.supervisors/0},
  {"bursts", &Soak.bursts/0},
  {"abandoned", &Soak.abandoned/0}
]

names = for {name, _run} <- phases, do: name

with [unknown | _] <- System.argv() -- names,
     do: Mix.raise("unknown phase #{unknown}, expected some of: #{Enum.join(names, " ")}")

# The faults that are caused here would fill the output with their reports.
Logger.configure(level: :critical)
for {name, run} <- phases, System.argv() == [] or name in System.argv(), do: run.()
