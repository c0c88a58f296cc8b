defmodule Pytok.Call.Preloading do
  @moduledoc false
  # Has every worker of a tokenizer's pool load it, and lists it for those that start later.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Definition.Parts
  alias Pytok.Pool.{Directory, Preloads}
  alias Tokenizers.Tokenizer

  @spec run(Tokenizer.t(), timeout() | nil) :: :ok | Result.error()
  def run(%Tokenizer{pool: pool, key: key, parts: parts}, timeout) do
    timeout = timeout || Directory.config(pool).timeout

    case pool do
      {:cluster, name} -> on_cluster(name, key, parts, timeout)
      name -> on_local_pool(name, key, parts, timeout)
    end
  end

  @doc "Nodes of earlier releases call this, and can't read an error's kind and details."
  @spec on_this_node(atom(), binary(), Parts.t(), timeout()) :: :ok | Result.brief()
  def on_this_node(name, key, parts, timeout),
    do: name |> on_local_pool(key, parts, timeout) |> Result.brief()

  @doc "Other nodes call this, so it keeps its name and its arguments from release to release."
  @spec on_local_pool(atom(), binary(), Parts.t(), timeout()) :: :ok | Result.error()
  def on_local_pool(name, key, parts, timeout) do
    deadline = Client.deadline(timeout)

    # One worker goes first. It refuses a tokenizer that is damaged or one too many, and the others
    # can use the tables that it has built.
    with {:ok, %{config: config}} <- Directory.fetch(name),
         :ok <- on_worker(config, 1, key, parts, deadline) do
      Preloads.add(config.name, key, parts)
      # The first is asked again, as it may have been restarted before the tokenizer was listed.
      on_each(1..config.size, :infinity, &on_worker(config, &1, key, parts, deadline))
    end
  end

  defp on_worker(config, index, key, parts, deadline) do
    worker = {:worker, config.name, index}
    timeout = Client.time_left(deadline)

    with {:ok, _nothing} <-
           Client.call_packed(worker, config, :preload, [{:bin, key}], parts, timeout),
         do: :ok
  end

  defp on_cluster(name, key, parts, timeout) do
    case name |> Directory.routers() |> Enum.map(&node/1) do
      [] -> {:error, {:unavailable, "no connected node runs the pool #{inspect(name)}"}}
      nodes -> on_each(nodes, timeout, &on_node(&1, [name, key, parts, timeout]))
    end
  end

  defp on_node(node, arguments, function \\ :on_local_pool) do
    :erpc.call(node, __MODULE__, function, arguments)
  catch
    :error, {:exception, :undef, [{__MODULE__, :on_local_pool, _, _} | _]} ->
      on_node(node, arguments, :on_this_node)

    # A node of the first release can't preload. Its workers load a tokenizer at its first use.
    :error, {:exception, :undef, [{__MODULE__, :on_this_node, _, _} | _]} ->
      :ok

    :error, {:erpc, :noconnection} ->
      {:error, {:unavailable, "the connection to #{node} was lost"}}
  end

  defp on_each(targets, timeout, preload) do
    options = [max_concurrency: Enum.count(targets), timeout: timeout, on_timeout: :kill_task]

    targets
    |> Task.async_stream(preload, options)
    |> Enum.to_list()
    |> Enum.find_value(:ok, fn
      {:ok, :ok} -> nil
      {:ok, error} -> error
      {:exit, :timeout} -> {:error, :timeout}
      {:exit, reason} -> exit(reason)
    end)
  end
end
