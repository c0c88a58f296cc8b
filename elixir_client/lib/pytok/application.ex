defmodule Pytok.Application do
  @moduledoc false

  use Application

  @impl true
  def start(_type, _args) do
    pools =
      case Application.get_env(:tokenizers, :pool, []) do
        off when off in [false, nil] -> []
        options -> [{Pytok.Pool, Keyword.put(options, :name, Pytok.Pool)}]
      end

    Pytok.Stream.Spill.create_table()
    children = [Pytok.Pool.Directory, Pytok.Stream.Spill | pools]
    Supervisor.start_link(children, strategy: :one_for_one, name: Pytok.Supervisor)
  end

  @doc "Starts the app if nothing has, as under `bin/app eval`."
  @spec ensure_started() :: :ok
  def ensure_started do
    # The call waits for a start that is under way, so the app's own pool must not make it.
    {:ok, _} = Application.ensure_all_started(:tokenizers)
    :ok
  end
end
