# A million mixed calls over a thousand tokenizers, with memory along the way: first on words that
# repeat, so that any growth is a leak, and then on new words, which fill the word caches. Last,
# 32 callers while a worker is killed every second.

defmodule Soak do
  alias IREE.Tokenizers.EncodeStream
  alias Tokenizers.{Encoding, Model, PreTokenizer, Tokenizer}

  @callers 32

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

  def faults(seconds) do
    {:ok, gpt2} = Tokenizer.from_pretrained("openai-community/gpt2")
    Logger.configure(level: :error)
    stop = System.monotonic_time(:millisecond) + 1000 * seconds

    spawn_link(fn ->
      for _ <- 2..seconds do
        Process.sleep(1000)
        :os.cmd(~c"kill -9 #{Enum.random(Pytok.Pool.workers()).os_pid}")
      end
    end)

    {calls, wrong, slowest} =
      :lists.unzip3(in_callers(fn _ -> call_until(stop, gpt2, {0, 0, 0}) end))

    IO.puts(
      "\n#{seconds - 1} kills: #{Enum.sum(calls)} calls, #{Enum.sum(wrong)} failed or wrong, " <>
        "the slowest took #{div(Enum.max(slowest), 1000)} ms"
    )
  end

  defp call_until(stop, gpt2, {calls, wrong, slowest} = totals) do
    if System.monotonic_time(:millisecond) < stop do
      {time, result} = :timer.tc(Pytok, :ids, [gpt2, "Hello world"])
      failed = if result == {:ok, <<15496::native-32, 995::native-32>>}, do: 0, else: 1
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

Soak.memory(1000)
Soak.memory(1_000_000_000)
Soak.faults(30)
