defmodule Pytok.Call.Exchange do
  @moduledoc false
  # Sending a request once, to a worker or a router, and waiting for the reply.
  #
  # The reply goes to an alias that ends with the wait for it, so none arrives late.

  alias Pytok.Call.Msgpack
  alias Pytok.Request

  @type deadline :: integer() | :infinity
  @type progress :: (term() -> term()) | nil

  @spec deadline(timeout()) :: deadline()
  def deadline(:infinity), do: :infinity
  def deadline(timeout), do: :erlang.monotonic_time(:millisecond) + timeout

  @spec time_left(deadline()) :: timeout()
  def time_left(:infinity), do: :infinity
  def time_left(deadline), do: max(deadline - :erlang.monotonic_time(:millisecond), 0)

  @doc "Gives the last reply, or `:gone` if the target has ended."
  @spec ask(atom() | pid(), Request.t(), deadline(), progress()) :: Request.reply() | :gone
  def ask(target, request, deadline, progress) do
    # The alias is made here, so that the compiler lets `receive` skip all older messages.
    tag = :erlang.monitor(:process, target, alias: :demonitor)
    deliver(target, request, tag)

    try do
      await(tag, request, deadline, progress)
    after
      :erlang.demonitor(tag, [:flush])
      flush(tag)
    end
  end

  @doc "Only sends. The reference that it gives tags the replies, and monitors the target."
  @spec send_request(atom() | pid(), Request.t()) :: reference()
  def send_request(target, request) do
    tag = :erlang.monitor(:process, target, alias: :demonitor)
    deliver(target, request, tag)
    tag
  end

  # Sending to a bare name raises if the worker is being restarted.
  defp deliver(name, request, tag) when is_atom(name),
    do: send({name, node()}, %{request | reply_to: tag, caller: self()})

  defp deliver(pid, request, tag) do
    parts = if node(pid) == node(), do: request.parts
    send(pid, %{request | reply_to: tag, caller: self(), parts: parts})
  end

  defp await(tag, request, deadline, progress) do
    receive do
      {^tag, {:need, digests, worker}} ->
        send(worker, {:parts, Request.parts(request, digests)})
        await(tag, request, deadline, progress)

      {^tag, {:progress, payload}} ->
        if progress, do: progress.(Msgpack.decode!(payload))
        await(tag, request, deadline, progress)

      {^tag, reply} ->
        reply

      {:DOWN, ^tag, _, _, _} ->
        :gone
    after
      time_left(deadline) -> {:refused, :timeout}
    end
  end

  defp flush(tag) do
    receive do
      {^tag, _late} -> flush(tag)
    after
      0 -> :ok
    end
  end
end
