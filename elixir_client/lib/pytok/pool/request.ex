defmodule Pytok.Request do
  @moduledoc false
  # A request between a caller and a worker. Its fields stay out of logs, as they hold user text.
  #
  # It crosses nodes that may run different releases, so the module keeps this name.

  @derive {Inspect, only: [:id, :weight]}
  defstruct [:reply_to, :body, :parts, :weight, :timeout, :id, :expires, alone: false, misses: 0]

  @typedoc """
  `body` is the packed operation and arguments. `parts` are the tokenizer's, or nil if the caller
  is on another node and has to be asked. The worker sets `id`, `expires` and `misses`.
  """
  @type t :: %__MODULE__{}

  @typedoc "After `:progress` and `:need`, more follows."
  @type reply ::
          {:ok | :error | :progress, payload :: binary()}
          | {:need, digests :: [binary()], worker :: pid()}
          | {:refused, reason :: term()}
          | :retry
          | :crashed

  @spec reply(t(), reply()) :: term()
  def reply(%__MODULE__{reply_to: tag}, reply), do: send(tag, {tag, reply})
end
