defmodule Pytok.Request do
  @moduledoc false
  # A request between a caller and a worker. Its fields stay out of logs, as they hold user text.
  #
  # It crosses nodes that may run different releases, so the module keeps this name and its fields.

  @derive {Inspect, only: [:id, :weight]}
  defstruct [
    :reply_to,
    :caller,
    :body,
    :parts,
    :weight,
    :timeout,
    :id,
    :arrived,
    :expires,
    alone: false,
    error_details: false,
    misses: 0,
    failed_parts: %{}
  ]

  @typedoc """
  `body` is the packed operation and arguments. `parts` are the tokenizer's, or nil if the caller
  is on another node and has to be asked for some, or `:withheld` if it is on this node and will
  send them all when asked. `caller` is the process that waits, which for a worker
  is on its own node. The worker sets `id`, `arrived`, `expires`, `misses` and `failed_parts`: the
  error that Python gave for a part, by its digest. `error_details` says that a caller in a cluster
  can read an error's kind and details, which one of an earlier release can't.
  """
  @type t :: %__MODULE__{}

  @typedoc "After `:progress`, `:need` and `:send_parts`, more follows."
  @type reply ::
          {:ok | :error | :progress, payload :: binary()}
          | {:need, digests :: [binary()], worker :: pid()}
          | :send_parts
          | {:refused, reason :: term()}
          | :retry
          | :crashed

  @doc "Fills in the fields that the sender's release doesn't have."
  @spec from_any_release(map()) :: t()
  def from_any_release(request), do: Map.merge(%__MODULE__{}, request)

  @spec reply(t(), reply()) :: term()
  def reply(%__MODULE__{reply_to: tag}, reply), do: send(tag, {tag, reply})

  @doc "Whether nobody waits for the answer. For the worker, which has set `expires`."
  @spec abandoned?(t(), integer()) :: boolean()
  def abandoned?(request, now), do: request.expires < now or not Process.alive?(request.caller)

  @doc "The parts with these digests. A tokenizer that was damaged in storage may lack some."
  @spec parts(t(), [binary()]) :: [Pytok.Definition.Parts.part()]
  def parts(%__MODULE__{parts: %{} = parts}, digests),
    do: Pytok.Definition.Parts.take(parts, digests)

  def parts(%__MODULE__{}, _digests), do: []
end
