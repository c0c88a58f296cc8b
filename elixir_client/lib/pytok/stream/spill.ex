defmodule Pytok.Stream.Spill do
  @moduledoc false
  # Holds the state of streams that is too large for their cells, in ETS. A stream's rows go when
  # it shrinks or is finalized, or when the last process that added to them exits.

  use GenServer

  @spec start_link(term()) :: GenServer.on_start()
  def start_link(_), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)

  @doc "Stores bytes that start at `position`. Rows never move, so appending stays cheap."
  @spec put(:atomics.atomics_ref(), non_neg_integer(), binary()) :: :ok
  def put(cell, position, data),
    do: GenServer.call(__MODULE__, {:put, cell, position, data}, :infinity)

  @spec delete(:atomics.atomics_ref()) :: :ok
  def delete(cell), do: GenServer.call(__MODULE__, {:delete, cell}, :infinity)

  @spec read(:atomics.atomics_ref(), pos_integer()) :: Pytok.Call.Result.t(binary())
  def read(cell, size) do
    case __MODULE__
         |> :ets.select([{{{cell, :_}, :"$1"}, [], [:"$1"]}])
         |> IO.iodata_to_binary() do
      data when byte_size(data) == size ->
        {:ok, data}

      _ ->
        Pytok.Call.Result.invalid(
          "the stream's pending input was dropped when its feeders exited"
        )
    end
  end

  # The state has each cell's feeders, as a map from pid to monitor.
  @impl true
  def init(nil) do
    :ets.new(__MODULE__, [:ordered_set, :named_table])
    {:ok, %{}}
  end

  @impl true
  def handle_call({:put, cell, position, data}, {pid, _tag}, cells) do
    :ets.insert(__MODULE__, {{cell, position}, data})
    monitor = fn -> :erlang.monitor(:process, pid, tag: {:feeder_of, cell}) end

    {:reply, :ok,
     Map.put(cells, cell, cells |> Map.get(cell, %{}) |> Map.put_new_lazy(pid, monitor))}
  end

  def handle_call({:delete, cell}, _from, cells), do: {:reply, :ok, drop(cells, cell)}

  @impl true
  def handle_info({{:feeder_of, cell}, _monitor, :process, pid, _reason}, cells) do
    others = cells |> Map.get(cell, %{}) |> Map.delete(pid)
    {:noreply, if(others == %{}, do: drop(cells, cell), else: Map.put(cells, cell, others))}
  end

  defp drop(cells, cell) do
    {feeders, cells} = Map.pop(cells, cell, %{})
    for {_pid, monitor} <- feeders, do: Process.demonitor(monitor, [:flush])
    :ets.match_delete(__MODULE__, {{cell, :_}, :_})
    cells
  end
end
