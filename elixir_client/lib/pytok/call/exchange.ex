defmodule Pytok.Call.Exchange do
  @moduledoc false
  # Sending a request once, to a worker or a router, and waiting for the reply.
  #
  # The reply goes to an alias that ends with the wait for it, so none arrives late.
  #
  # A worker of this node nearly always has the tokenizer and answers at once, so two costs are
  # put off. It is sent the parts only if it asks. And it is monitored only once its reply is
  # overdue, which tells just as surely whether it has ended.

  alias Pytok.Call.{Msgpack, Polling}
  alias Pytok.Request

  @overdue_after 5

  @type deadline :: integer() | :infinity
  @type progress :: (term() -> term()) | nil

  @spec deadline(timeout()) :: deadline()
  def deadline(:infinity), do: :infinity
  def deadline(timeout), do: :erlang.monotonic_time(:millisecond) + timeout

  @spec time_left(deadline()) :: timeout()
  def time_left(:infinity), do: :infinity
  def time_left(deadline), do: max(deadline - :erlang.monotonic_time(:millisecond), 0)

  @doc """
  Asks a worker of this node. Gives the last reply, or `:gone` if the worker has ended.

  With `polling`, the caller polls for the reply before it waits.
  """
  @spec ask_worker(atom(), Request.t(), deadline(), Polling.t() | nil) :: Request.reply() | :gone
  def ask_worker(name, %{parts: parts, timeout: timeout} = request, deadline, polling) do
    with pid when is_pid(pid) <- :erlang.whereis(name) do
      # The alias is made here, so that the compiler lets `receive` skip all older messages.
      tag = :erlang.alias()
      send(pid, %{request | reply_to: tag, caller: self(), parts: :withheld})
      polled = polling && poll(tag, polling, Polling.deadline())

      reply =
        case polled || first_reply(tag, min(timeout, @overdue_after)) do
          :send_parts ->
            send(pid, {:parts_of, tag, parts})
            await_monitored(pid, tag, request, deadline)

          nil ->
            await_monitored(pid, tag, request, deadline)

          reply ->
            reply
        end

      close(tag)
      reply
    else
      :undefined -> :gone
    end
  end

  defp poll(tag, polling, deadline) do
    receive do
      {^tag, reply} ->
        Polling.hit(polling)
        reply
    after
      0 -> if Polling.again?(polling, deadline), do: poll(tag, polling, deadline)
    end
  end

  defp first_reply(tag, timeout) do
    receive do
      {^tag, reply} -> reply
    after
      timeout -> nil
    end
  end

  defp await_monitored(pid, tag, request, deadline) do
    monitor = :erlang.monitor(:process, pid, tag: tag)
    reply = await(pid, tag, request, deadline, nil)
    :erlang.demonitor(monitor)
    reply
  end

  @doc "As `ask_worker/3` for a process on any node, and for a request that may report progress."
  @spec ask(pid(), Request.t(), deadline(), progress()) :: Request.reply() | :gone
  def ask(pid, request, deadline, progress) do
    tag = :erlang.alias()
    monitor = :erlang.monitor(:process, pid, tag: tag)
    parts = if node(pid) == node(), do: request.parts
    send(pid, %{request | reply_to: tag, caller: self(), parts: parts})

    try do
      await(pid, tag, request, deadline, progress)
    after
      :erlang.demonitor(monitor)
      close(tag)
    end
  end

  @doc "Only sends. The reference that it gives tags the replies, and monitors the target."
  @spec send_request(atom(), Request.t()) :: reference()
  def send_request(name, request) do
    tag = :erlang.monitor(:process, name, alias: :demonitor)
    # Sending to a bare name raises if the worker is being restarted.
    send({name, node()}, %{request | reply_to: tag, caller: self()})
    tag
  end

  defp await(pid, tag, request, deadline, progress) do
    receive do
      {^tag, :send_parts} ->
        send(pid, {:parts_of, tag, request.parts})
        await(pid, tag, request, deadline, progress)

      {^tag, {:need, digests, worker}} ->
        send(worker, {:parts, Request.parts(request, digests)})
        await(pid, tag, request, deadline, progress)

      {^tag, {:progress, payload}} ->
        if progress, do: progress.(Msgpack.decode!(payload))
        await(pid, tag, request, deadline, progress)

      {^tag, reply} ->
        reply

      {^tag, _monitor, :process, _pid, _reason} ->
        :gone
    after
      time_left(deadline) -> {:refused, :timeout}
    end
  end

  defp close(tag) do
    :erlang.unalias(tag)
    flush(tag)
  end

  defp flush(tag) do
    receive do
      {^tag, _late} -> flush(tag)
      {^tag, _monitor, :process, _pid, _reason} -> flush(tag)
    after
      0 -> :ok
    end
  end
end
