defmodule Pytok.Support.Warnings do
  @moduledoc false
  # Warnings that a node logs once, however many callers meet their cause at the same moment.

  require Logger

  # Subjects come from users' templates, which have no bound, so the table is emptied at this size.
  @most_subjects 4096

  @doc "The table lives as long as the caller, which is the app's supervisor."
  @spec create_table() :: atom()
  def create_table, do: :ets.new(__MODULE__, [:named_table, :public, read_concurrency: true])

  @spec log_once(term(), String.t()) :: :ok
  def log_once(subject, text), do: if(first?(subject), do: Logger.warning(text), else: :ok)

  defp first?(subject) do
    if :ets.info(__MODULE__, :size) not in 0..@most_subjects,
      do: :ets.delete_all_objects(__MODULE__)

    :ets.insert_new(__MODULE__, {subject})
  rescue
    # The app is being restarted.
    ArgumentError -> true
  end
end
