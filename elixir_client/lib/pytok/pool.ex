defmodule Pytok.Pool do
  @moduledoc """
  A supervised pool of Python workers.

  One starts with the app. Set it with `config :tokenizers, pool: [size: 2]`, or turn it off with
  `pool: false`; calls then go to another pool on the node. To run your own:

      children = [{Pytok.Pool, name: MyApp.Tokenizers, size: 4}]
      tokenizer = Pytok.on_pool(tokenizer, MyApp.Tokenizers)

  Workers start in the background, and calls wait for them.

  ## Options

    * `:name` - an atom. Defaults to `Pytok.Pool`.
    * `:size` - the number of workers. Defaults to the number of schedulers, up to 4.
    * `:timeout` - the deadline of a call that names none, in ms. Defaults to `30_000`.
    * `:stuck_after` - how long one request may run before its worker is replaced, in ms.
      Defaults to `60_000`. A request whose caller has left gets only about a second, if other
      requests need the worker.
    * `:start_timeout` - how long a worker may take to start, in ms. Defaults to `30_000`.
    * `:max_waiting` - how many requests may be unanswered before more get
      `{:error, :overloaded}`. Defaults to `10_000`.
    * `:python` - the interpreter, if not that of `config :tokenizers, :python`.
    * `:cache_bytes` - roughly the memory that a worker keeps tokenizers in. Defaults to 512 MiB.
    * `:cache_dir` - where workers keep the tables that they share, in its subfolder `tables`, or
      `false` for nowhere. Defaults to `$PYTOK_CACHE_DIR`, else `$XDG_CACHE_HOME/pytok`, else
      `~/.cache/pytok` if the user has a home folder.
    * `:max_worker_bytes` - a worker's memory, where the system allows a cap, or `:infinity`. A
      request that needs more fails, and the worker goes on. Training has no such cap. Defaults to
      the largest of 2 GiB, 32 times `:max_text_bytes` and 8 times `:max_file_bytes`.
    * `:max_result_bytes` - the memory that one result may take in the VM. Defaults to 1 GiB.
    * `:max_text_bytes` - the text of one call, a whole batch included, up to 1 GiB.
      Defaults to 64 MiB.
    * `:max_file_bytes` - a tokenizer's file, up to 1 GiB. Defaults to 256 MiB.
    * `:max_json_depth` - the nesting of a file's JSON. Defaults to `64`.
    * `:max_padded_length` - the length that a tokenizer may pad to. `Tokenizers.Encoding.pad/3`
      raises past the default pool's. Defaults to `1_048_576`.
    * `:max_render_ms` - the processor time of a chat template. Defaults to `2000`.
    * `:max_render_bytes` - the size of a value that a chat template makes. Defaults to 1 MiB.
      This limit and `:max_render_ms` both grow with the size of the chat.
    * `:max_token_id` - the highest id in a vocabulary. Defaults to `2_097_151`.
  """

  use Supervisor

  alias Pytok.Pool.{Config, Directory, Loads, Router}

  @type name :: atom()

  @type worker :: %{
          pid: pid() | nil,
          os_pid: pos_integer() | nil,
          load: non_neg_integer(),
          status: :starting | :ready | :down
        }

  @doc "A child spec whose id is the pool's name."
  @spec child_spec(keyword()) :: Supervisor.child_spec()
  def child_spec(options) do
    id = Keyword.get(options, :name, __MODULE__)
    %{id: id, start: {__MODULE__, :start_link, [options]}, type: :supervisor}
  end

  @doc """
  Starts a pool. Raises `ArgumentError` for a bad option.

  The options are in the module's docs. It returns before the workers are ready.
  """
  @spec start_link(keyword()) :: Supervisor.on_start()
  def start_link(options \\ []) do
    config = Config.new(options)
    Process.whereis(Pytok.Supervisor) || Pytok.Application.ensure_started()
    Supervisor.start_link(__MODULE__, config, name: config.name)
  end

  @doc """
  Lists a pool's workers. `:load` is the number of unanswered requests. `:pid` and `:os_pid` are
  `nil` while their process is being replaced.

  Raises `Pytok.Error` if the pool is not running.
  """
  @spec workers(name()) :: [worker()]
  def workers(name \\ __MODULE__) do
    %{workers: workers} = name |> Directory.fetch() |> Pytok.Call.Result.unwrap!()
    workers |> Tuple.to_list() |> Enum.map(&Pytok.Pool.Worker.describe/1)
  end

  @impl true
  def init(config) do
    loads = Loads.new(config.size)
    names = for index <- 1..config.size, do: :"#{config.name}.Worker#{index}"

    workers =
      for {name, index} <- Enum.with_index(names, 1) do
        options = [name: name, config: config, loads: loads, index: index]
        Supervisor.child_spec({Pytok.Pool.Worker, options}, id: name)
      end

    router_name = :"#{config.name}.Router"

    entry = %{
      config: config,
      loads: loads,
      polling: Pytok.Call.Polling.new(),
      workers: List.to_tuple(names),
      lost_at: nil
    }

    Enum.each([router_name | names], &await_release/1)

    # A worker replaces its own Python, so a child restarts here only if something killed it. The
    # limit on restarts is high, so that such kills don't take the pool down.
    Supervisor.init(workers ++ [{Router, {router_name, entry}}],
      strategy: :one_for_one,
      max_restarts: 1000,
      max_seconds: 1
    )
  end

  # Waits until a child's name is free. The children of a pool that was killed keep their names
  # while they end their Python processes.
  defp await_release(name) do
    with pid when is_pid(pid) <- Process.whereis(name) do
      monitor = Process.monitor(pid)

      receive do
        {:DOWN, ^monitor, :process, _pid, _reason} -> :ok
      after
        # This is the time that a supervisor gives a child to shut down.
        5000 -> Process.exit(pid, :kill)
      end

      Process.demonitor(monitor, [:flush])
      await_release(name)
    end
  end
end
