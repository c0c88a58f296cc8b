defmodule Pytok.Load.Deadline do
  @moduledoc false
  # Holds a function that may block to a deadline.
  #
  # It doesn't use `Task`, whose link would leave an `:EXIT` message with a caller that traps exits.

  alias Pytok.Call.Client

  @type t :: integer() | :infinity

  @doc """
  Runs `fun` in a process that ends at the deadline, or with the caller. Its sockets close with it.

  What `fun` raises is raised in the caller.
  """
  @spec run(t(), (() -> result)) :: result | {:error, :timeout} when result: var
  def run(deadline, fun) do
    caller = self()
    # Mocking libraries find the test that owns a process through `$callers`.
    callers = [caller | Process.get(:"$callers", [])]

    {runner, monitor} =
      spawn_monitor(fn ->
        Process.put(:"$callers", callers)
        end_with(caller)
        send(caller, {self(), capture(fun)})
      end)

    receive do
      {:DOWN, ^monitor, _, _, reason} -> conclude(runner, fn -> exit(reason) end)
    after
      Client.time_left(deadline) ->
        Process.exit(runner, :kill)
        receive do: ({:DOWN, ^monitor, _, _, _} -> conclude(runner, fn -> {:error, :timeout} end))
    end
  end

  defp capture(fun) do
    {:returned, fun.()}
  catch
    kind, reason -> {:raised, kind, reason, __STACKTRACE__}
  end

  # The runner has ended, so its outcome has either arrived or never will.
  defp conclude(runner, without_outcome) do
    receive do
      {^runner, {:returned, result}} -> result
      {^runner, {:raised, kind, reason, stacktrace}} -> :erlang.raise(kind, reason, stacktrace)
    after
      0 -> without_outcome.()
    end
  end

  defp end_with(caller) do
    runner = self()

    spawn(fn ->
      Process.monitor(caller)
      Process.monitor(runner)
      receive do: ({:DOWN, _, _, _, _} -> Process.exit(runner, :kill))
    end)
  end
end
