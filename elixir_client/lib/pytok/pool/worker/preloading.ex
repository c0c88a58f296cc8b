defmodule Pytok.Pool.Worker.Preloading do
  @moduledoc false
  # Has a new Python load the tokenizers of `Pytok.Pool.Preloads`, and then lets it serve.

  require Logger

  alias Pytok.Pool.{Preloads, Python, RequestQueue}
  alias Pytok.Pool.Worker.{Serving, State}

  # A tokenizer that ends every Python that loads it must not keep the pool from serving others.
  @most_tries 5

  @spec start(State.t()) :: State.t()
  def start(%{owner: owner} = state) when is_pid(owner), do: serve(state)

  def start(%{preload_tries: @most_tries} = state) do
    warn(state, "it ended #{@most_tries} times while it loaded them")
    serve(state)
  end

  def start(state) do
    %{state | preload_tries: state.preload_tries + 1}
    |> State.enter(:preloading)
    |> continue(Preloads.queue(state.config.name, now()))
  end

  @spec handle_answer(State.t(), term()) :: Serving.outcome()
  def handle_answer(state, {id, status, payload}) do
    case RequestQueue.answer(state.preloads, id, status, payload, now()) do
      {:done, _request, {:ok, _nothing}, preloads} ->
        continue(state, preloads)

      {:done, _request, _refusal, preloads} ->
        warn(state, "it refused one")
        continue(state, preloads)

      {:pending, preloads} ->
        continue(state, preloads)

      :error ->
        {:replace, :bad_frame}
    end
  end

  def handle_answer(_state, _unreadable), do: {:replace, :bad_frame}

  @doc "Gives up on a Python that is stuck. Otherwise the callers that wait try another worker."
  @spec check(State.t(), integer()) :: Serving.outcome()
  def check(state, now) do
    if RequestQueue.running_for(state.preloads, now) > state.config.stuck_after,
      do: {:replace, :stuck},
      else: Serving.hand_back(state)
  end

  defp continue(state, preloads) do
    if RequestQueue.count(preloads) == 0 do
      serve(state)
    else
      {frames, [], preloads} = RequestQueue.take_frames(preloads, now())
      for frame <- frames, do: Python.write(state.port, frame)
      %{state | preloads: preloads}
    end
  end

  defp serve(state) do
    %{state | preloads: nil, preload_tries: 0}
    |> State.enter(:ready)
    |> Serving.flush(state.queue)
  end

  defp warn(%{config: %{name: name}}, why),
    do: Logger.warning("a Python worker of #{inspect(name)} lacks preloaded tokenizers: #{why}")

  defp now, do: :erlang.monotonic_time(:millisecond)
end
