defmodule Pytok.Stream.Spill do
  @moduledoc false
  # Holds the state of streams that is too large for their cells, in ETS.
  #
  # A cell has the rows `{{cell, position}, bytes}`, and a row `{{cell, pid}}` for each holder: its
  # creator, and whoever added to it. They go when the cell shrinks or is closed, or when the last
  # holder exits. Callers write the table themselves. This process only watches the holders, and
  # finds them in the table again if it is restarted.

  use GenServer

  @type cell :: :atomics.atomics_ref()

  @doc "Called by the app's root supervisor, so that no restart of its children loses the table."
  @spec create_table() :: atom()
  def create_table, do: :ets.new(__MODULE__, [:ordered_set, :named_table, :public])

  @spec start_link(term()) :: GenServer.on_start()
  def start_link(_), do: GenServer.start_link(__MODULE__, nil, name: __MODULE__)

  @doc "Stores bytes that start at `position`. Rows never move, so appending stays cheap."
  @spec put(cell(), pid(), non_neg_integer(), binary()) :: :ok
  def put(cell, creator, position, data) do
    new_holder? = not :ets.member(__MODULE__, {cell, self()})
    holders = if new_holder?, do: [{{cell, self()}}, {{cell, creator}}], else: []
    :ets.insert(__MODULE__, [{{cell, position}, data} | holders])
    if new_holder?, do: GenServer.cast(__MODULE__, {:holders_changed, cell}), else: :ok
  end

  @spec delete(cell()) :: :ok
  def delete(cell) do
    :ets.select_delete(__MODULE__, [{{{cell, :_}, :_}, [], [true]}, {{{cell, :_}}, [], [true]}])
    GenServer.cast(__MODULE__, {:holders_changed, cell})
  end

  @doc "An error if the cell's bytes went with its last holder."
  @spec check(cell()) :: :ok | Pytok.Call.Result.error()
  def check(cell), do: if(:ets.member(__MODULE__, {cell, 0}), do: :ok, else: dropped())

  @spec read(cell(), pos_integer()) :: Pytok.Call.Result.t(binary())
  def read(cell, size) do
    pieces = :ets.select(__MODULE__, [{{{cell, :_}, :"$1"}, [], [:"$1"]}])
    if IO.iodata_length(pieces) == size, do: {:ok, IO.iodata_to_binary(pieces)}, else: dropped()
  end

  defp dropped do
    Pytok.Call.Result.invalid(
      "the stream's pending input was dropped, as its creator and all that fed it have exited"
    )
  end

  # The state has the monitors of each cell's holders, as a map from pid to monitor.
  @impl true
  def init(nil) do
    cells = :ets.select(__MODULE__, [{{{:"$1", :_}}, [], [:"$1"]}])
    {:ok, cells |> Enum.dedup() |> Enum.reduce(%{}, &watch(&2, &1))}
  end

  @impl true
  def handle_cast({:holders_changed, cell}, cells), do: {:noreply, watch(cells, cell)}

  @impl true
  def handle_info({{:holder_of, cell}, _monitor, :process, pid, _reason}, cells) do
    :ets.delete(__MODULE__, {cell, pid})
    if holders(cell) == [], do: :ets.match_delete(__MODULE__, {{cell, :_}, :_})
    {:noreply, watch(cells, cell)}
  end

  # A pid sorts after every position, so the walk passes none of a cell's many rows of bytes.
  defp holders(cell), do: holders(cell, :ets.next(__MODULE__, {cell, :after_positions}))
  defp holders(cell, {cell, pid} = key), do: [pid | holders(cell, :ets.next(__MODULE__, key))]
  defp holders(_cell, _other_key), do: []

  # Makes the cell's monitors those of its holders in the table.
  defp watch(cells, cell) do
    holders = holders(cell)
    {kept, stale} = cells |> Map.get(cell, %{}) |> Map.split(holders)
    for {_pid, monitor} <- stale, do: Process.demonitor(monitor, [:flush])

    monitors =
      Map.new(holders, fn pid ->
        {pid, kept[pid] || :erlang.monitor(:process, pid, tag: {:holder_of, cell})}
      end)

    if holders == [], do: Map.delete(cells, cell), else: Map.put(cells, cell, monitors)
  end
end
