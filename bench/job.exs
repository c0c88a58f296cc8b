defmodule Bench.Job do
  @moduledoc "What client.exs and cold.exs share. A job and its result are msgpack files."

  alias Pytok.Call.Msgpack

  def run(measure) do
    [question, answer] = System.argv()
    Application.put_env(:tokenizers, :pool, false)
    result = question |> File.read!() |> Msgpack.decode!() |> measure.()
    File.write!(answer, Msgpack.encode(result))
  end

  @doc "Starts a pool, and waits until all its workers run."
  def start_pool(options) do
    {:ok, pool} = Pytok.Pool.start_link(options)
    await_workers(options[:name] || Pytok.Pool)
    pool
  end

  defp await_workers(name) do
    statuses = Enum.map(Pytok.Pool.workers(name), & &1.status)
    if :down in statuses, do: raise("a worker can't start")

    if :starting in statuses do
      Process.sleep(5)
      await_workers(name)
    end
  end

  def seconds(fun) do
    started = System.monotonic_time(:nanosecond)
    fun.()
    (System.monotonic_time(:nanosecond) - started) / 1.0e9
  end
end
