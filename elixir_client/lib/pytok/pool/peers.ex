defmodule Pytok.Pool.Peers do
  @moduledoc false
  # What this node knows of the pools that it sends a cluster's requests to.
  #
  # Each router in use has a row in ETS, and is asked for a report ten times a second. Between
  # reports, callers add the weight of what they send. A row's health is one of:
  #
  # :ready    All the pool's workers are ready, and none is on a slow request.
  # :partial  Only some are.
  # :stalled  None is, or the node has stopped reporting.
  # :unknown  There has been no report. Routers of version 0.1 send none.

  use GenServer

  require Record

  @ask_every 100
  @silent_after 1000
  @forget_after 5000

  Record.defrecordp(:row, [
    :router,
    :name,
    :used_at,
    :heard_at,
    health: :unknown,
    size: 1,
    load: 0
  ])

  @type health :: :ready | :partial | :stalled | :unknown

  @spec start_link(term()) :: GenServer.on_start()
  def start_link(_), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)

  @doc "The router with the least load per worker. A stalled one is picked only if all are stalled."
  @spec best([pid(), ...]) :: pid()
  def best(routers) do
    # Ties are broken by chance, or all nodes would pick the same one.
    chance = make_ref()

    Enum.min_by(routers, fn router ->
      row(health: health, load: load, size: size) = lookup(router)
      {health == :stalled, load / size, :erlang.phash2({chance, router})}
    end)
  end

  @spec health(pid()) :: health()
  def health(router), do: row(lookup(router), :health)

  @doc "Counts a request that is about to go to a router of the pool `name`."
  @spec claim(pid(), atom(), pos_integer()) :: term()
  def claim(router, name, weight) do
    with_table(nil, fn ->
      if :ets.update_element(__MODULE__, router, {row(:used_at) + 1, now()}) do
        :ets.update_counter(__MODULE__, router, {row(:load) + 1, weight})
      else
        :ets.insert_new(__MODULE__, row(router: router, name: name, used_at: now(), load: weight))
        GenServer.cast(__MODULE__, :wake)
      end
    end)
  end

  @doc """
  Notes that another router answered a copy of a request that this router was sent first.

  For a router that sends no reports, this is the only sign that it has stalled.
  """
  @spec overtaken(pid()) :: term()
  def overtaken(router) do
    if health(router) == :unknown,
      do: with_table(nil, fn -> update(router, [{row(:health), :stalled}]) end)
  end

  @doc "Whether a pool of this name was sent a request in the last few seconds."
  @spec recent?(atom()) :: boolean()
  def recent?(name),
    do: with_table(false, fn -> Enum.any?(rows(), &(row(&1, :name) == name)) end)

  @doc "A router's answer to `{:report_to, peers}`."
  @spec report(pid(), Pytok.Pool.Loads.summary()) :: term()
  def report(peers, summary), do: send_or_drop(peers, {:report, self(), summary})

  # The state is `:asking` while a timer for the next round of reports runs, and `:asleep` while
  # the table is empty.
  @impl true
  def init(nil) do
    :ets.new(__MODULE__, [:named_table, :public, keypos: row(:router) + 1])
    {:ok, :asleep}
  end

  @impl true
  def handle_cast(:wake, :asleep), do: handle_info(:ask, :asking)
  def handle_cast(:wake, :asking), do: {:noreply, :asking}

  @impl true
  def handle_info(:ask, :asking) do
    case rows() do
      [] ->
        {:noreply, :asleep}

      rows ->
        Enum.each(rows, &ask/1)
        Process.send_after(self(), :ask, @ask_every)
        {:noreply, :asking}
    end
  end

  def handle_info({:report, router, %{health: health, size: size, load: load}}, state) do
    update(router, [
      {row(:health), health},
      {row(:size), size},
      {row(:load), load},
      {row(:heard_at), now()}
    ])

    {:noreply, state}
  end

  def handle_info(_other, state), do: {:noreply, state}

  defp ask(row(router: router, heard_at: heard_at) = row) do
    cond do
      forget?(row) -> :ets.delete(__MODULE__, router)
      heard_at == nil -> update(router, [{row(:load), 0}])
      now() - heard_at > @silent_after -> update(router, [{row(:health), :stalled}])
      true -> :ok
    end

    send_or_drop(router, {:report_to, self()})
  end

  # An unused row is forgotten, except that of a stalled pool which has reported and is still listed.
  # Such a pool is unused because callers avoid it, and without its row they would try it again.
  defp forget?(row(router: router, name: name, used_at: used_at) = row) do
    now() - used_at > @forget_after and
      (row(row, :health) != :stalled or row(row, :heard_at) == nil or
         router not in Pytok.Pool.Directory.routers(name))
  end

  defp rows, do: :ets.tab2list(__MODULE__)

  defp lookup(router) do
    case with_table([], fn -> :ets.lookup(__MODULE__, router) end) do
      [row] -> row
      [] -> row()
    end
  end

  # Records count their fields from 0, and ETS from 1.
  defp update(router, fields),
    do: :ets.update_element(__MODULE__, router, for({at, value} <- fields, do: {at + 1, value}))

  # The table is gone while this process is restarted, and calls must go on.
  defp with_table(default, use) do
    use.()
  rescue
    ArgumentError -> default
  end

  # The message is dropped if its connection is full or down, as waiting would hold up the reports
  # of other nodes.
  defp send_or_drop(pid, message), do: Process.send(pid, message, [:noconnect, :nosuspend])

  defp now, do: :erlang.monotonic_time(:millisecond)
end
