defmodule Pytok.Pool.Directory do
  @moduledoc false
  # Finds pools: on this node in `:persistent_term`, and on all nodes through a `:pg` scope.
  #
  # Nodes of other releases find the scope by this module's name, so the name must not change.

  alias Pytok.Pool.{Config, Loads}

  # Calls wait this many ms for a pool that was killed to be restarted.
  @restart_within 5000

  @type entry :: %{
          config: Config.t(),
          loads: Loads.t(),
          polling: Pytok.Call.Polling.t(),
          workers: tuple(),
          lost_at: integer() | nil
        }

  @spec child_spec(term()) :: Supervisor.child_spec()
  def child_spec(_), do: %{id: __MODULE__, start: {:pg, :start_link, [__MODULE__]}}

  @doc "Lists a pool on this node, in place of any earlier one of its name."
  @spec register(entry()) :: :ok
  def register(entry) do
    for name <- [entry.config.name | listed_as(entry)],
        do: :persistent_term.put({__MODULE__, name}, entry)

    :ok
  end

  @doc "Unlists a pool that was stopped, so that calls to it fail at once."
  @spec unregister(entry()) :: :ok
  def unregister(entry),
    do: Enum.each(listed_as(entry), &:persistent_term.erase({__MODULE__, &1}))

  @doc "Notes that a pool was killed, so that calls to it wait for its restart."
  @spec mark_lost(entry()) :: :ok
  def mark_lost(entry), do: register(%{entry | lost_at: now()})

  # A pool is listed under its own name, and under the default one if it stands in for that.
  defp listed_as(%{config: %{name: own}}) do
    for name <- Enum.uniq([own, Pytok.Pool]),
        match?(%{config: %{name: ^own}}, :persistent_term.get({__MODULE__, name}, nil)),
        do: name
  end

  @doc """
  Lists the calling router for all nodes, under its pool's name and in `more_groups`.

  It gives a monitor of the scope. A scope that restarts has lost its members, who must join again.
  """
  @spec join(atom(), [term()]) :: {:ok, reference()} | :error
  def join(name, more_groups \\ []) do
    monitor = Process.monitor(__MODULE__)

    try do
      for group <- more_groups ++ [name],
          self() not in :pg.get_local_members(__MODULE__, group),
          do: :pg.join(__MODULE__, group, self())

      {:ok, monitor}
    catch
      :exit, _scope_is_down ->
        Process.demonitor(monitor, [:flush])
        :error
    end
  end

  @spec fetch(atom()) :: Pytok.Call.Result.t(entry())
  def fetch(name) do
    case local(name) || after_start(name) do
      nil -> {:error, {:unavailable, "the pool #{inspect(name)} is not running on #{node()}"}}
      entry -> {:ok, entry}
    end
  end

  defp local(name) do
    case :persistent_term.get({__MODULE__, name}, nil) do
      %{lost_at: nil} = entry -> entry
      %{lost_at: lost_at} = entry -> if now() - lost_at < @restart_within, do: entry
      nil -> nil
    end
  end

  defp after_start(name) do
    Pytok.Application.ensure_started()
    local(name) || if(name == Pytok.Pool, do: stand_in())
  end

  # With the default pool turned off, another pool of this node takes its calls.
  defp stand_in do
    names = for {{__MODULE__, name}, _entry} <- :persistent_term.get(), do: name

    with %{} = entry <- names |> Enum.sort() |> Enum.find_value(&local/1) do
      :persistent_term.put({__MODULE__, Pytok.Pool}, entry)
      entry
    end
  end

  @doc "The options that hold for calls to a pool. A cluster takes those of its pool on this node."
  @spec config(Pytok.pool()) :: Config.t()
  def config({:cluster, name}), do: config(name)

  def config(name) do
    case fetch(name) do
      {:ok, entry} -> entry.config
      _ -> Config.new(cache_dir: false)
    end
  end

  @doc "The routers of the pools of this name on all connected nodes."
  @spec routers(term()) :: [pid()]
  def routers(name), do: :pg.get_members(__MODULE__, name)

  defp now, do: :erlang.monotonic_time(:millisecond)
end
