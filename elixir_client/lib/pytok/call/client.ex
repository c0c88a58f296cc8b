defmodule Pytok.Call.Client do
  @moduledoc false
  # The caller's side of a request: choosing a worker, the deadline, and retries.
  #
  # Requests are pure, so any of them can be sent again. A reply goes to an alias that ends with
  # the wait for it, so none arrives late.

  require Logger

  alias Pytok.Call.{Msgpack, Result, Telemetry}
  alias Pytok.Definition.Parts
  alias Pytok.Pool.{Config, Directory, Router, Worker}
  alias Pytok.Request

  @most_crashes 3
  @bytes_per_weight 2048
  # These take long whatever the size of their request, so short calls should go elsewhere.
  @heavy ~w(load build model save vocab model_files model_definition bpe_options)a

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
      GenServer.stop(worker)
    end
  end

  @spec deadline(timeout()) :: integer() | :infinity
  def deadline(:infinity), do: :infinity
  def deadline(timeout), do: :erlang.monotonic_time(:millisecond) + timeout

  @spec time_left(integer() | :infinity) :: timeout()
  def time_left(:infinity), do: :infinity
  def time_left(deadline), do: max(deadline - :erlang.monotonic_time(:millisecond), 0)

  defp run(pool, config, operation, arguments, options) do
    body = [Msgpack.encode(operation), Msgpack.encode(arguments)]
    size = :erlang.iolist_size(body)
    weight = div(size, @bytes_per_weight) + if(operation in @heavy, do: 256, else: 1)
    timeout = options[:timeout] || config.timeout
    request = %Request{body: body, parts: options[:parts], weight: weight, timeout: timeout}
    call = %{deadline: deadline(timeout), progress: options[:progress], crashes: 0, avoid: []}

    Telemetry.span(:request, %{pool: config.name, operation: operation, bytes: size}, fn ->
      if size < Config.max_frame_bytes(config) - 16,
        do: attempt(pool, request, call),
        else: {:error, {:limit, "the request of #{size} bytes is too large (max_file_bytes)"}}
    end)
  end

  defp attempt(pool, request, call) do
    with {:ok, target} <- target(pool, request, call) do
      tag = :erlang.monitor(:process, target, alias: :demonitor)
      parts = if is_pid(target) and node(target) != node(), do: nil, else: request.parts
      send(address(target), %{request | reply_to: tag, parts: parts})

      reply =
        try do
          await(tag, request, call)
        after
          :erlang.demonitor(tag, [:flush])
          flush(tag)
        end

      conclude(reply, pool, target, request, call)
    end
  end

  # Sending to a bare name raises if the worker is being restarted.
  defp address(name) when is_atom(name), do: {name, node()}
  defp address(pid), do: pid

  defp target(worker, _request, _call) when is_pid(worker), do: {:ok, worker}

  defp target({:cluster, name}, _request, call) do
    case Directory.routers(name) -- call.avoid do
      [] -> {:error, {:unavailable, "no connected node runs the pool #{inspect(name)}"}}
      routers -> {:ok, Enum.at(routers, :erlang.phash2(make_ref(), length(routers)))}
    end
  end

  defp target(name, request, _call),
    do: with({:ok, entry} <- Directory.fetch(name), do: {:ok, Router.choose(entry, request)})

  defp await(tag, request, call) do
    receive do
      {^tag, {:need, digests, worker}} ->
        send(worker, {:parts, Parts.take(request.parts, digests)})
        await(tag, request, call)

      {^tag, {:progress, payload}} ->
        if call.progress, do: call.progress.(Msgpack.decode!(payload))
        await(tag, request, call)

      {^tag, reply} ->
        reply

      {:DOWN, ^tag, _, _, _} ->
        :gone
    after
      time_left(call.deadline) -> {:refused, :timeout}
    end
  end

  defp flush(tag) do
    receive do
      {^tag, _late} -> flush(tag)
    after
      0 -> :ok
    end
  end

  defp conclude({:ok, payload}, _pool, _target, _request, _call),
    do: {:ok, Msgpack.decode!(payload)}

  defp conclude({:error, payload}, _pool, _target, _request, _call) do
    case Msgpack.decode!(payload) do
      [kind, message] when is_map_key(@kinds, kind) ->
        {:error, {@kinds[kind], message}}

      [_internal, traceback] ->
        Logger.error("a Python worker failed: " <> traceback)
        {:error, {:internal, "internal error: " <> hd(String.split(traceback, "\n"))}}
    end
  end

  defp conclude({:refused, reason}, {:cluster, name} = pool, router, request, call)
       when reason != :timeout do
    call = %{call | avoid: [router | call.avoid]}

    if Directory.routers(name) -- call.avoid == [],
      do: {:error, reason},
      else: retry(pool, request, call)
  end

  defp conclude({:refused, reason}, _pool, _target, _request, _call), do: {:error, reason}

  defp conclude(reply, pool, _target, _request, call)
       when is_pid(pool) or (reply == :crashed and call.crashes + 1 == @most_crashes),
       do: {:error, :worker_crashed}

  defp conclude(:crashed, pool, _target, request, call),
    do: retry(pool, %{request | alone: true}, %{call | crashes: call.crashes + 1})

  defp conclude(:retry, pool, _target, request, call), do: retry(pool, request, call)

  defp conclude(:gone, pool, target, request, call) do
    # Time for the supervisor to restart the worker, or for the pool to leave the directory.
    Process.sleep(1)
    retry(pool, request, %{call | avoid: if(is_pid(target), do: [target | call.avoid], else: [])})
  end

  defp retry(pool, request, call) do
    case time_left(call.deadline) do
      0 -> {:error, :timeout}
      left -> attempt(pool, %{request | timeout: left}, call)
    end
  end
end
