defmodule Pytok.Application do
  @moduledoc false

  use Application

  require Logger

  @behaviour Supervisor

  @impl Application
  def start(type, args) do
    case start_tree() do
      {:ok, root} ->
        check_at_boot(root)

      {:error, {:already_started, provisional}} ->
        Supervisor.stop(provisional)
        start(type, args)

      error ->
        error
    end
  end

  defp check_at_boot(root) do
    case Application.get_env(:tokenizers, :check_at_boot) && Pytok.Pool.BootCheck.run() do
      {:error, reason} ->
        # The reason is logged, as a node that fails to boot prints only its start, as an Erlang term.
        Logger.error(reason)
        Logger.flush()
        Supervisor.stop(root)
        {:error, reason}

      _passed_or_off ->
        {:ok, root}
    end
  end

  @doc "Starts our processes if nothing has, as under `bin/app eval` or during compilation."
  @spec ensure_started() :: :ok
  def ensure_started do
    # Both ways of starting wait for a start that is under way. So a process of our supervision tree
    # would deadlock if it called this from its `init`.
    cond do
      started?() -> :ok
      Process.whereis(Mix.ProjectStack) -> start_provisional_tree()
      true -> start_app()
    end

    :ok
  end

  defp start_app do
    case Application.ensure_all_started(:tokenizers) do
      {:ok, _started} -> :ok
      {:error, {_app, reason}} -> raise Pytok.Error, reason: Application.format_error(reason)
    end
  end

  defp started? do
    root = Process.whereis(Pytok.Supervisor)
    root != nil and root == :persistent_term.get(__MODULE__, nil)
  end

  # Under Mix, a call may come from a module attribute during compilation, before runtime.exs is
  # read. Starting the app then would fix its configuration too early, as Mix won't start it again.
  # So this starts only the supervision tree, and `start/2` replaces it later.
  defp start_provisional_tree do
    Application.load(:tokenizers)

    for app <- Application.spec(:tokenizers, :applications),
        do: {:ok, _} = Application.ensure_all_started(app)

    case start_tree() do
      {:ok, root} -> Process.unlink(root)
      {:error, {:already_started, root}} -> Supervisor.count_children(root)
    end
  end

  defp start_tree do
    with {:ok, root} <- Supervisor.start_link(__MODULE__, nil, name: Pytok.Supervisor) do
      :persistent_term.put(__MODULE__, root)
      {:ok, root}
    end
  end

  @impl Supervisor
  def init(nil) do
    pools =
      case Application.get_env(:tokenizers, :pool, []) do
        off when off in [false, nil] -> []
        options -> [{Pytok.Pool, Keyword.put(options, :name, Pytok.Pool)}]
      end

    Pytok.Stream.Spill.create_table()
    Pytok.Pool.Preloads.create_table()
    Pytok.Support.Warnings.create_table()
    children = [Pytok.Pool.Directory, Pytok.Pool.Peers, Pytok.Stream.Spill | pools]

    # If this supervisor gave up, a release's node would go down. So its limit on restarts is high.
    Supervisor.init(children, strategy: :one_for_one, max_restarts: 1000, max_seconds: 1)
  end
end
