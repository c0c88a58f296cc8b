defmodule Pytok.Pool.Router do
  @moduledoc false
  # Keeps its pool in the directory, and passes requests for a cluster to the least busy worker.

  use GenServer

  alias Pytok.Pool.{Directory, Loads}

  @spec start_link(Directory.entry()) :: GenServer.on_start()
  def start_link(entry), do: GenServer.start_link(__MODULE__, entry)

  @doc "Claims the least busy worker, and gives its name."
  @spec choose(Directory.entry(), Pytok.Request.t()) :: atom()
  def choose(entry, request),
    do: elem(entry.workers, Loads.claim(entry.loads, request.weight) - 1)

  @impl true
  def init(entry) do
    Process.flag(:trap_exit, true)
    Directory.register(entry)
    {:ok, entry}
  end

  @impl true
  def handle_info(%Pytok.Request{} = request, entry) do
    case Process.whereis(choose(entry, request)) do
      nil -> Pytok.Request.reply(request, :retry)
      worker -> send(worker, request)
    end

    {:noreply, entry}
  end

  def handle_info(_other, entry), do: {:noreply, entry}

  @impl true
  def terminate(_reason, entry), do: Directory.unregister(entry)
end
