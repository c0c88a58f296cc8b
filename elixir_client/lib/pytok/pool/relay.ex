defmodule Pytok.Pool.Relay do
  @moduledoc false
  # A process that stands in, on the pool's node, for the caller of one request to a cluster.
  #
  # A worker can only ask whether a local process is alive, so the relay ends when the remote caller
  # does. It tells the caller to retry if the worker is killed. And if the connection to the
  # caller's node is full, the relay is suspended and the worker is not.

  alias Pytok.Call.{Exchange, Result, WorkerError}
  alias Pytok.Pool.{Config, Directory, Loads}
  alias Pytok.Request

  @spec start(Directory.entry(), Request.t()) :: term()
  def start(entry, request) do
    case Config.check_frame(entry.config, :erlang.iolist_size(request.body)) do
      :ok -> spawn(fn -> relay(entry, request) end)
      error -> spawn(fn -> refuse(request, error) end)
    end
  end

  defp refuse(request, error) do
    {:error, reason} = if request.error_details, do: error, else: Result.brief(error)
    Request.reply(request, {:refused, reason})
  end

  defp relay(entry, request) do
    if request.caller, do: Process.monitor(request.caller)
    worker = Loads.claim(entry.loads, entry.workers, request.weight)
    forward(Exchange.send_request(worker, request), request)
  end

  defp forward(tag, request) do
    receive do
      {^tag, {:error, payload}} when not request.error_details ->
        Request.reply(request, {:error, WorkerError.brief(payload)})

      {^tag, reply} ->
        Request.reply(request, reply)

        if match?({:need, _, _}, reply) or match?({:progress, _}, reply),
          do: forward(tag, request)

      {:DOWN, ^tag, :process, _worker, _reason} ->
        # This gives the supervisor time to restart the worker.
        Process.sleep(1)
        Request.reply(request, :retry)

      {:DOWN, _monitor, :process, _caller, _reason} ->
        :ok
    end
  end
end
