defmodule Pytok.Call.Cluster do
  @moduledoc false
  # Gets a request answered by one of the nodes that run a pool.
  #
  # It goes to the best node that `Pytok.Pool.Peers` knows of. If that one stalls, a copy goes to
  # another, and the first answer wins. If a node refuses it, the others are tried.
  #
  # A node of another release may lack an operation, refuse an option as invalid, or ignore one, even
  # in a tokenizer's definition. So it is asked only if no node of this release takes the request,
  # and its error is not final. No list has to grow with a new operation or option.
  #
  # Each copy is sent by a process of its own. A send on a full connection can block for a minute,
  # and the caller has a deadline to keep. Killing that process also withdraws the copy.

  alias Pytok.Call.{Exchange, Retry, WorkerError}
  alias Pytok.Pool.{Directory, Peers, ReleaseGroup}
  alias Pytok.Request

  @most_copies 3
  @patience 250
  # A node that may or may not be stalled gets this many times the patience.
  @rounds_of_doubt 4

  # `copies` has `{sender, router}`, newest first. `refusals` has `{router, reply}`.
  defstruct [:name, :retry, :tag, copies: [], refusals: [], rounds: 0]

  @spec ask(atom(), Retry.t()) :: Request.reply()
  def ask(name, retry) do
    tag = :erlang.alias()
    {reply, call} = dispatch(%__MODULE__{name: name, retry: retry, tag: tag})
    :erlang.unalias(tag)
    for {sender, _router} <- call.copies, do: dismiss(sender, tag)
    reply
  end

  defp dispatch(%{copies: [_ | _]} = call), do: await(call)

  defp dispatch(call) do
    case {untried(call), call.refusals} do
      {[], []} -> await_pool(call)
      {[], refusals} -> {refusals |> Enum.map(&elem(&1, 1)) |> Enum.min_by(&vagueness/1), call}
      {routers, _} -> call |> send_copy(Peers.best(routers)) |> await()
    end
  end

  # If all nodes refuse, one that has understood the request gives the best reason.
  defp vagueness({:refused, _reason}), do: 0

  defp vagueness({:error, payload}) do
    case WorkerError.cause(payload) do
      "limit" -> 0
      "protocol" -> 2
      _maybe_an_unknown_option -> 1
    end
  end

  defp untried(call) do
    willing = Enum.reject(Directory.routers(call.name), &List.keymember?(call.refusals, &1, 0))
    Enum.reject(preferred(call, willing), &List.keymember?(call.copies, &1, 1))
  end

  # Even a slow node of this release is waited for, as another's answer might lack an option.
  defp preferred(call, routers) do
    same_release = ReleaseGroup.routers(call.name)
    with [] <- Enum.filter(routers, &(&1 in same_release)), do: routers
  end

  # A pool that was in use a moment ago may only be restarting, or the `:pg` scope may be.
  defp await_pool(call) do
    with true <- Peers.recent?(call.name),
         {:ok, retry} <- Retry.next(call.retry, :gone) do
      dispatch(%{call | retry: retry})
    else
      _ ->
        message = "no connected node runs the pool #{inspect(call.name)}"
        {{:refused, {:unavailable, message}}, call}
    end
  end

  defp send_copy(%{tag: tag, retry: %{request: request, deadline: deadline}} = call, router) do
    Peers.claim(router, call.name, request.weight)
    request = %{request | timeout: Exchange.time_left(deadline), error_details: true}

    sender =
      spawn_link(fn -> send(tag, {tag, self(), Exchange.ask(router, request, :infinity, nil)}) end)

    %{call | copies: [{sender, router} | call.copies], rounds: 0}
  end

  defp await(%{tag: tag, retry: retry} = call) do
    # A large request takes long on any node, so it gets about 1 ms more for each KiB.
    patience = @patience + 2 * retry.request.weight

    receive do
      {^tag, sender, reply} ->
        dismiss(sender, tag)

        {newer, [{_sender, router} | older]} =
          Enum.split_while(call.copies, &(elem(&1, 0) != sender))

        if match?({:ok, _}, reply), do: Enum.each(older, &Peers.overtaken(elem(&1, 1)))
        conclude(%{call | copies: newer ++ older}, router, reply)
    after
      min(patience, Exchange.time_left(retry.deadline)) ->
        if Exchange.time_left(retry.deadline) == 0,
          do: {{:refused, :timeout}, call},
          else: %{call | rounds: call.rounds + 1} |> leave_stalled_nodes() |> await()
    end
  end

  defp leave_stalled_nodes(call) do
    with true <- length(call.copies) < @most_copies,
         true <-
           Enum.all?(call.copies, fn {_sender, router} -> stalled?(router, call.rounds) end),
         [_ | _] = others <- Enum.reject(untried(call), &(Peers.health(&1) == :stalled)) do
      send_copy(call, Peers.best(others))
    else
      _ -> call
    end
  end

  defp stalled?(router, rounds) do
    case Peers.health(router) do
      :ready -> false
      :stalled -> true
      _partial_or_unknown -> rounds >= @rounds_of_doubt
    end
  end

  defp conclude(call, _router, {:ok, _payload} = reply), do: {reply, call}
  defp conclude(call, _router, {:refused, :timeout} = reply), do: {reply, call}
  defp conclude(call, router, {:refused, _reason} = reply), do: refused(call, router, reply)

  # Nodes may have different limits and releases, and the result must not depend on which one came
  # first.
  defp conclude(call, router, {:error, payload} = reply) do
    if WorkerError.cause(payload) in ~w(limit protocol) or
         router not in ReleaseGroup.routers(call.name),
       do: refused(call, router, reply),
       else: {reply, call}
  end

  defp conclude(call, _router, unanswered) do
    case Retry.next(call.retry, unanswered) do
      {:ok, retry} -> dispatch(%{call | retry: retry})
      refusal -> {refusal, call}
    end
  end

  defp refused(call, router, reply),
    do: dispatch(%{call | refusals: [{router, reply} | call.refusals]})

  # Ends a sender, and leaves no message of it behind, even in a caller that traps exits.
  defp dismiss(sender, tag) do
    Process.unlink(sender)
    Process.exit(sender, :kill)
    flush(sender, tag)
  end

  defp flush(sender, tag) do
    receive do
      {^tag, ^sender, _reply} -> flush(sender, tag)
      {:EXIT, ^sender, _reason} -> flush(sender, tag)
    after
      0 -> :ok
    end
  end
end
