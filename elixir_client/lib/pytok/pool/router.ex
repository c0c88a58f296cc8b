defmodule Pytok.Pool.Router do
  @moduledoc false
  # The process to which a cluster's callers send their requests for a pool. It keeps the pool in the
  # directory, reports how busy the pool is, and starts a relay for each request.

  use GenServer

  alias Pytok.Pool.{Directory, Loads, Peers, Preloads, Relay, ReleaseGroup}

  @join_again_after 20

  @spec start_link({atom(), Directory.entry()}) :: GenServer.on_start()
  def start_link({name, entry}), do: GenServer.start_link(__MODULE__, entry, name: name)

  @impl true
  def init(entry) do
    Process.flag(:trap_exit, true)
    Directory.register(entry)
    join(entry)
    {:ok, entry}
  end

  @impl true
  def handle_info(%Pytok.Request{} = request, entry) do
    Relay.start(entry, Pytok.Request.from_any_release(request))
    {:noreply, entry}
  end

  def handle_info({:report_to, peers}, entry) do
    Peers.report(peers, Loads.summary(entry.loads))
    {:noreply, entry}
  end

  def handle_info({:DOWN, _monitor, :process, _scope, _reason}, entry),
    do: handle_info(:join, entry)

  def handle_info(:join, entry) do
    join(entry)
    {:noreply, entry}
  end

  def handle_info(_other, entry), do: {:noreply, entry}

  @impl true
  def terminate(:shutdown, entry) do
    Directory.unregister(entry)
    Preloads.forget(entry.config.name)
  end

  def terminate(_reason, entry), do: Directory.mark_lost(entry)

  defp join(entry) do
    with :error <- Directory.join(entry.config.name, [ReleaseGroup.name(entry.config.name)]),
         do: Process.send_after(self(), :join, @join_again_after)
  end
end
