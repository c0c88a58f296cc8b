defmodule Pytok.Pool.Directory do
  @moduledoc false
  # Finds pools: on this node in `:persistent_term`, and on all nodes through a `:pg` scope.

  alias Pytok.Pool.{Config, Loads}

  @type entry :: %{config: Config.t(), loads: Loads.t(), workers: tuple()}

  @spec child_spec(term()) :: Supervisor.child_spec()
  def child_spec(_), do: %{id: __MODULE__, start: {:pg, :start_link, [__MODULE__]}}

  @spec running?() :: boolean()
  def running?, do: Process.whereis(__MODULE__) != nil

  @doc "Called by the pool's router."
  @spec register(entry()) :: :ok
  def register(entry) do
    :persistent_term.put({__MODULE__, entry.config.name}, entry)
    :pg.join(__MODULE__, entry.config.name, self())
  end

  @spec unregister(entry()) :: term()
  def unregister(entry) do
    for name <- [entry.config.name, Pytok.Pool],
        local(name) == entry,
        do: :persistent_term.erase({__MODULE__, name})
  end

  @spec fetch(atom()) :: Pytok.Call.Result.t(entry())
  def fetch(name) do
    case local(name) || after_start(name) do
      nil -> {:error, {:unavailable, "the pool #{inspect(name)} is not running on #{node()}"}}
      entry -> {:ok, entry}
    end
  end

  defp local(name), do: :persistent_term.get({__MODULE__, name}, nil)

  defp after_start(name) do
    Pytok.Application.ensure_started()
    local(name) || if(name == Pytok.Pool, do: stand_in())
  end

  # With the default pool turned off, another pool of this node takes its calls.
  defp stand_in do
    with %{} = entry <-
           __MODULE__ |> :pg.which_groups() |> Enum.sort() |> Enum.find_value(&local/1) do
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
      _ -> Config.new([])
    end
  end

  @doc "The routers of the pools of this name on all connected nodes."
  @spec routers(atom()) :: [pid()]
  def routers(name), do: :pg.get_members(__MODULE__, name)
end
