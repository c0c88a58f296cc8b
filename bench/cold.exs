# The Elixir side of cold.py. Each worker has a pool of its own, so that a call can be sent to it.

Code.require_file("job.exs", __DIR__)

defmodule Bench.Cold do
  alias Bench.Job
  alias Tokenizers.Tokenizer

  def measure(%{"work" => "load"} = job) do
    start_worker(Pytok.Pool)
    {load, _tokenizer} = timed_load(job)
    %{"load" => load}
  end

  def measure(%{"work" => "another_worker"} = job) do
    Enum.each([Pytok.Pool, Another], &start_worker/1)
    {load, tokenizer} = timed_load(job)
    Enum.each(job["warm_up"], &encode(tokenizer, &1))

    moved = Pytok.on_pool(tokenizer, Another)

    [first | next] =
      for document <- job["timed"], do: Job.seconds(fn -> encode(moved, document) end)

    %{"load" => load, "first" => first, "slowest" => Enum.max(next, fn -> first end)}
  end

  def measure(%{"work" => "restart"} = job) do
    # The default pool never sees the tokenizer.
    Enum.each([Pytok.Pool, Used], &start_worker/1)
    tokenizer = load(job, Used)
    Enum.each(job["warm_up"], &encode(tokenizer, &1))
    Pytok.info()
    shell = Port.open({:spawn, "sh"}, [:binary])

    for document <- job["timed"] do
      %{
        "bare" => seconds_from_kill(shell, Pytok.Pool, &Pytok.info/0),
        "answer" => seconds_from_kill(shell, Used, fn -> encode(tokenizer, document) end)
      }
    end
  end

  def measure(%{"work" => "memory"} = job) do
    pools = [Pytok.Pool, Second, Third, Fourth]
    Enum.each(pools, &start_worker/1)
    # Or the modules that load on first use would count as the tokenizer's.
    :code.ensure_modules_loaded(Application.spec(:tokenizers, :modules))
    before = beam_bytes()
    tokenizer = load(job)

    for pool <- pools,
        document <- job["documents"],
        do: encode(Pytok.on_pool(tokenizer, pool), document)

    # Anything that look-ups build on first use is counted too.
    Tokenizer.token_to_id(tokenizer, Tokenizer.id_to_token(tokenizer, 0))
    added = beam_bytes() - before
    workers = pools |> Enum.map(&proportional_bytes/1) |> Enum.sum()
    # Both are used here, so that the collector can't have freed them before the count.
    Process.put(:kept, {job, tokenizer})
    %{"workers" => workers, "beam" => added}
  end

  defp start_worker(pool), do: Job.start_pool(name: pool, size: 1)

  defp load(job, pool \\ Pytok.Pool) do
    {:ok, tokenizer} = Tokenizer.from_file(job["tokenizer"], pool: pool)
    tokenizer
  end

  defp timed_load(job) do
    # The first call of all loads the client's modules.
    Pytok.info()
    {microseconds, tokenizer} = :timer.tc(fn -> tap(load(job), &encode(&1, job["text"])) end)
    {microseconds / 1.0e6, tokenizer}
  end

  defp encode(tokenizer, text), do: {:ok, _} = Tokenizer.encode(tokenizer, text)

  # The shell runs already, as starting one would add the same time to both sides of the ratio.
  defp seconds_from_kill(shell, pool, call) do
    command = "kill -9 #{os_pid(pool)}; echo\n"

    Job.seconds(fn ->
      Port.command(shell, command)
      receive do: ({^shell, {:data, _killed}} -> call.())
    end)
  end

  defp os_pid(pool) do
    [%{os_pid: os_pid}] = Pytok.Pool.workers(pool)
    os_pid
  end

  defp proportional_bytes(pool) do
    [_, kilobytes] = Regex.run(~r/Pss:\s*(\d+)/, File.read!("/proc/#{os_pid(pool)}/smaps_rollup"))
    1024 * String.to_integer(kilobytes)
  end

  defp beam_bytes do
    Enum.each(Process.list(), &:erlang.garbage_collect/1)
    # A block is freed by the scheduler that allocated it, a moment later.
    Process.sleep(50)
    :erlang.memory(:total)
  end
end

Bench.Job.run(&Bench.Cold.measure/1)
