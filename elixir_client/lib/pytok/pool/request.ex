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
  The caller sets:

    * `reply_to` - an alias, which is the address and the tag of each reply.
    * `caller` - the process that waits. For a worker it is local: the caller itself, or its relay.
    * `body` - the operation and its arguments, as msgpack.
    * `parts` - the tokenizer's parts. `Pytok.Pool.MissingParts` explains `:withheld` and `nil`.
    * `weight` - an estimate of the work, by which requests are spread over workers.
    * `timeout` - the milliseconds that the caller will still wait.
    * `alone` - the request was running when a Python ended, so it must not share the pipe again.
    * `error_details` - a caller in a cluster can read an error's kind and details, which one of an
      earlier release can't.

  The worker sets:

    * `id`, `arrived` and `expires` - the frame's id, and two monotonic times in ms.
    * `misses` - how often this request's parts were uploaded or asked for.
    * `failed_parts` - the error that Python gave for a part, by the part's digest.
  """
  @type t :: %__MODULE__{}

  @typedoc "`:progress`, `:need` and `:send_parts` are followed by another reply. The rest are final."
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

  @doc "Whether the request has expired or its caller has died. Only its worker may ask."
  @spec abandoned?(t(), integer()) :: boolean()
  def abandoned?(request, now), do: request.expires < now or not Process.alive?(request.caller)

  @doc "The parts with these digests. A tokenizer that was damaged in storage may lack some."
  @spec parts(t(), [binary()]) :: [Pytok.Definition.Parts.part()]
  def parts(%__MODULE__{parts: %{} = parts}, digests),
    do: Pytok.Definition.Parts.take(parts, digests)

  def parts(%__MODULE__{}, _digests), do: []
end
