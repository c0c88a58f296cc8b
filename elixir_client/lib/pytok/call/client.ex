defmodule Pytok.Call.Client do
  @moduledoc false
  # The caller's side of a request: packing it, getting it to a worker, and reading the answer.

  require Logger

  alias Pytok.Call.{Cluster, Exchange, Footprint, Msgpack, Result, Retry, Telemetry}
  alias Pytok.Definition.Parts
  alias Pytok.Pool.{Config, Directory, Loads, Worker}
  alias Pytok.Request

  @bytes_per_weight 2048
  # These take long whatever the size of their request, so short calls should go elsewhere.
  @heavy ~w(load load_folder build model save save_folder vocab model_files model_definition bpe_options)a

  @kinds %{
    "invalid" => :invalid,
    "limit" => :limit,
    "vocabulary" => :vocabulary,
    "file" => {:file, :unreadable},
    "protocol" => :invalid
  }

  @type option ::
          {:parts, Parts.t()} | {:timeout, timeout() | nil} | {:progress, (term() -> term())}

  @spec call(Pytok.pool(), atom(), list(), [option()]) :: Result.t(term())
  def call(pool, operation, arguments, options \\ []) do
    config = Directory.config(pool)
    run(pool, config, operation, arguments, options)
  end

  @doc "Runs a request in a Python process of its own, with no deadline, memory cap or retry."
  @spec call_alone(Pytok.pool(), atom(), list(), [option()]) :: Result.t(term())
  def call_alone(pool, operation, arguments, options \\ []) do
    unbounded = %{timeout: :infinity, stuck_after: :infinity, max_worker_bytes: :infinity}
    config = Map.merge(Directory.config(pool), unbounded)
    {:ok, worker} = Worker.start_own(config)

    try do
      run(worker, config, operation, arguments, options)
    after
      Worker.stop_own(worker)
    end
  end

  @spec deadline(timeout()) :: Exchange.deadline()
  defdelegate deadline(timeout), to: Exchange

  @spec time_left(Exchange.deadline()) :: timeout()
  defdelegate time_left(deadline), to: Exchange

  defp run(pool, config, operation, arguments, options) do
    body = [Msgpack.encode(wire_name(operation, pool)), Msgpack.encode(arguments)]
    size = :erlang.iolist_size(body)
    weight = div(size, @bytes_per_weight) + if(operation in @heavy, do: 256, else: 1)
    timeout = options[:timeout] || config.timeout
    request = %Request{body: body, parts: options[:parts], weight: weight, timeout: timeout}
    retry = Retry.new(request)

    Telemetry.span(:request, %{pool: config.name, operation: operation, bytes: size}, fn ->
      with :ok <- Config.check_frame(config, size),
           do: pool |> ask(retry, options[:progress]) |> read(config)
    end)
  end

  # A cluster may have nodes of a release that lacks `encode_compact`.
  defp wire_name(:encode, pool) when is_atom(pool), do: :encode_compact
  defp wire_name(operation, _pool), do: operation

  defp ask({:cluster, name}, retry, _progress), do: Cluster.ask(name, retry)

  defp ask(worker, retry, progress) when is_pid(worker) do
    with unanswered when is_atom(unanswered) <-
           Exchange.ask(worker, retry.request, retry.deadline, progress),
         do: {:refused, :worker_crashed}
  end

  defp ask(name, %{request: request} = retry, progress) do
    case Directory.fetch(name) do
      {:ok, entry} ->
        worker = Loads.claim(entry.loads, entry.workers, request.weight)

        with unanswered when is_atom(unanswered) <-
               Exchange.ask(worker, request, retry.deadline, progress),
             {:ok, retry} <- Retry.next(retry, unanswered) do
          # If the app itself has ended, nothing else would restart its pool.
          Pytok.Application.ensure_started()
          ask(name, retry, progress)
        end

      {:error, reason} ->
        {:refused, reason}
    end
  end

  defp read({:ok, payload}, config), do: Footprint.decode_reply(payload, config.max_result_bytes)
  defp read({:refused, reason}, _config), do: {:error, reason}

  defp read({:error, payload}, _config) do
    case Msgpack.decode!(payload) do
      [kind, message] when is_map_key(@kinds, kind) ->
        {:error, {@kinds[kind], message}}

      [_internal, traceback] ->
        Logger.error("a Python worker failed: " <> traceback)
        {:error, {:internal, "internal error: " <> hd(String.split(traceback, "\n"))}}
    end
  end
end
