defmodule Pytok.Call.Client do
  @moduledoc false
  # The caller's side of a request: packing it, getting it to a worker, and reading the answer.

  alias Pytok.Call.{Cluster, Exchange, Footprint, Msgpack, Polling, Result, Retry}
  alias Pytok.Call.{Telemetry, WorkerError}
  alias Pytok.Definition.Parts
  alias Pytok.Pool.{Config, Directory, Loads, Worker}
  alias Pytok.Request

  @bytes_per_weight 2048
  # These take long whatever the size of their request, so short calls should go elsewhere.
  @heavy ~w(preload load load_folder build model save save_folder vocab model_files model_definition bpe_options)a

  @typedoc "A pool, or the worker of this index in a local one."
  @type target :: Pytok.pool() | {:worker, atom(), pos_integer()}
  @type option :: {:parts, Parts.t()} | {:timeout, timeout() | nil}

  @spec call(Pytok.pool(), atom(), list(), [option()]) :: Result.t(term())
  def call(pool, operation, arguments, options \\ []) do
    config = Directory.config(pool)

    pool
    |> call_packed(config, operation, arguments, options[:parts], options[:timeout])
    |> Result.map(&Msgpack.decode!/1)
  end

  @doc "As `call/4` for a caller that has the pool's config, and decodes the value itself."
  @spec call_packed(target(), Config.t(), atom(), list(), Parts.t() | nil, timeout() | nil) ::
          Result.t(binary())
  def call_packed(pool, config, operation, arguments, parts, timeout) do
    {request, size} =
      pack(wire_name(operation, pool), arguments, parts, timeout || config.timeout)

    run(pool, config, operation, request, size)
  end

  @doc "Runs a request in a Python process of its own, with no deadline, memory cap or retry."
  @spec call_alone(Pytok.pool(), atom(), list(), [option() | {:progress, Exchange.progress()}]) ::
          Result.t(term())
  def call_alone(pool, operation, arguments, options \\ []) do
    unbounded = %{timeout: :infinity, stuck_after: :infinity, max_worker_bytes: :infinity}
    config = Map.merge(Directory.config(pool), unbounded)
    {:ok, worker} = Worker.start_own(config)

    try do
      timeout = options[:timeout] || config.timeout
      {request, size} = pack(operation, arguments, options[:parts], timeout)

      {:own, worker, options[:progress]}
      |> run(config, operation, request, size)
      |> Result.map(&Msgpack.decode!/1)
    after
      Worker.stop_own(worker)
    end
  end

  @spec deadline(timeout()) :: Exchange.deadline()
  defdelegate deadline(timeout), to: Exchange

  @spec time_left(Exchange.deadline()) :: timeout()
  defdelegate time_left(deadline), to: Exchange

  # A cluster may have nodes of a release that lacks `encode_compact`.
  defp wire_name(:encode, pool) when is_atom(pool), do: {:str, "encode_compact"}
  defp wire_name(operation, _pool), do: operation

  defp pack(name, arguments, parts, timeout) do
    body = [Msgpack.encode(name), Msgpack.encode(arguments)]
    size = :erlang.iolist_size(body)
    weight = div(size, @bytes_per_weight) + if(name in @heavy, do: 256, else: 1)
    {%Request{body: body, parts: parts, weight: weight, timeout: timeout}, size}
  end

  defp run(target, config, operation, request, size) do
    if Telemetry.loaded?() do
      metadata = %{pool: config.name, operation: operation, bytes: size}
      Telemetry.span(:request, metadata, fn -> exchange(target, config, request, size) end)
    else
      exchange(target, config, request, size)
    end
  end

  defp exchange(target, config, request, size) do
    with :ok <- Config.check_frame(config, size),
         do: target |> ask(Retry.new(request)) |> read(config)
  end

  defp ask({:cluster, name}, retry), do: Cluster.ask(name, retry)

  defp ask({:own, worker, progress}, retry) do
    with unanswered when is_atom(unanswered) <-
           Exchange.ask(worker, retry.request, retry.deadline, progress),
         do: {:refused, :worker_crashed}
  end

  defp ask(target, %{request: request, deadline: deadline} = retry) do
    with {:ok, worker, polling} <- claim(target, request.weight),
         unanswered when is_atom(unanswered) <-
           Exchange.ask_worker(worker, request, deadline, polling),
         {:ok, retry} <- Retry.next(retry, setback(target, unanswered)) do
      # If the app itself has ended, nothing else would restart its pool.
      Pytok.Application.ensure_started()
      ask(target, retry)
    end
  end

  defp claim({:worker, name, index}, weight) do
    case Directory.fetch(name) do
      # The pool may have been started again with fewer workers.
      {:ok, entry} ->
        {:ok, Loads.claim(entry.loads, entry.workers, weight, min(index, entry.config.size)), nil}

      {:error, reason} ->
        {:refused, reason}
    end
  end

  defp claim(name, weight) do
    case Directory.fetch(name) do
      {:ok, %{loads: loads, workers: workers, polling: polling}} ->
        worker = Loads.claim(loads, workers, weight)
        {:ok, worker, if(Polling.due?(polling, weight, Loads.weight(loads)), do: polling)}

      {:error, reason} ->
        {:refused, reason}
    end
  end

  # A worker that is down hands a request back at once. If no other will do, a pause must follow.
  defp setback({:worker, _name, _index}, :retry), do: :gone
  defp setback(_target, unanswered), do: unanswered

  defp read({:ok, payload} = answer, config),
    do: with(:ok <- Footprint.check_reply(payload, config.max_result_bytes), do: answer)

  defp read({:refused, reason}, _config), do: {:error, reason}
  defp read({:error, payload}, _config), do: WorkerError.read(payload)
end
