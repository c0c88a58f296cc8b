defmodule Bench.Echo do
  @moduledoc "The least that an owner process can do, around echo.c on a port like a worker's."

  def start_link(program) do
    spawn_link(fn ->
      options = [:binary, :exit_status, :nouse_stdio, packet: 4, busy_limits_port: :disabled]
      serve(Port.open({:spawn_executable, program}, options), :queue.new())
    end)
  end

  def stop(owner), do: send(owner, :stop)

  def call(owner, text) do
    tag = make_ref()
    send(owner, {:request, {self(), tag}, text})
    receive do: ({^tag, answer} -> answer)
  end

  defp serve(port, callers) do
    receive do
      {:request, caller, text} ->
        Port.command(port, text)
        serve(port, :queue.in(caller, callers))

      {^port, {:data, answer}} ->
        {{:value, {pid, tag}}, callers} = :queue.out(callers)
        send(pid, {tag, answer})
        serve(port, callers)

      {^port, {:exit_status, status}} ->
        exit({:echo_ended, status})

      :stop ->
        Port.close(port)
    end
  end
end
