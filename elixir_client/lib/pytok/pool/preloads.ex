defmodule Pytok.Pool.Preloads do
  @moduledoc false
  # The tokenizers that each Python of a pool loads before it takes requests.
  #
  # The table has a row `{{pool, key}, parts}` for each. A row is added only after a worker has
  # accepted its tokenizer, so the workers' limit on preloads also bounds the table.

  alias Pytok.Call.Msgpack
  alias Pytok.Definition.Parts
  alias Pytok.Pool.RequestQueue
  alias Pytok.Request

  @doc "Called by the app's root supervisor, so that no restart inside a pool loses the table."
  @spec create_table() :: atom()
  def create_table, do: :ets.new(__MODULE__, [:ordered_set, :named_table, :public])

  @spec add(atom(), binary(), Parts.t()) :: true
  def add(pool, key, parts) do
    Pytok.Application.ensure_started()
    # A tokenizer that was damaged in storage may have `nil` as its parts. A worker would then ask
    # the request's caller for them, and a preload has none, so an empty map is stored.
    :ets.insert(__MODULE__, {{pool, key}, if(is_map(parts), do: parts, else: %{})})
  end

  @spec forget(atom()) :: non_neg_integer()
  def forget(pool),
    do: with_table(0, fn -> :ets.select_delete(__MODULE__, rows_of(pool, true)) end)

  @spec any?(atom()) :: boolean()
  def any?(pool), do: list(pool) != []

  @doc "A queue of the calling worker's own requests, one for each tokenizer."
  @spec queue(atom(), integer()) :: RequestQueue.t()
  def queue(pool, now) do
    for {{_pool, key}, parts} <- list(pool), reduce: RequestQueue.new() do
      queue ->
        body = [Msgpack.encode(:preload), Msgpack.encode([{:bin, key}])]

        request = %Request{
          body: body,
          parts: parts,
          weight: 1,
          timeout: :infinity,
          caller: self()
        }

        RequestQueue.add(queue, request, now)
    end
  end

  defp list(pool), do: with_table([], fn -> :ets.select(__MODULE__, rows_of(pool, :"$_")) end)

  defp rows_of(pool, result), do: [{{{pool, :_}, :_}, [], [result]}]

  # A pool under your own supervisor can outlive the app, and so the table.
  defp with_table(default, use) do
    use.()
  rescue
    ArgumentError -> default
  end
end
