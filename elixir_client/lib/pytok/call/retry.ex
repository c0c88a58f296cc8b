defmodule Pytok.Call.Retry do
  @moduledoc false
  # When a request is sent again. Requests are pure, so any of them can be.

  alias Pytok.Call.Exchange
  alias Pytok.Request

  @most_crashes 3
  @longest_pause 64

  @enforce_keys [:request, :deadline]
  defstruct [:request, :deadline, crashes: 0, pause: 1]

  @type t :: %__MODULE__{}

  @spec new(Request.t()) :: t()
  def new(request),
    do: %__MODULE__{request: request, deadline: Exchange.deadline(request.timeout)}

  @doc "After a try that got no answer: the next try, or the reason to give up."
  @spec next(t(), :retry | :crashed | :gone) :: {:ok, t()} | {:refused, atom()}
  def next(%{crashes: crashes}, :crashed) when crashes + 1 == @most_crashes,
    do: {:refused, :worker_crashed}

  def next(retry, :crashed),
    do:
      next(%{retry | request: %{retry.request | alone: true}, crashes: retry.crashes + 1}, :retry)

  # This gives a supervisor time for its restart. The pause grows, as thousands may be waiting.
  def next(retry, :gone) do
    Process.sleep(min(retry.pause, Exchange.time_left(retry.deadline)))
    next(%{retry | pause: min(2 * retry.pause, @longest_pause)}, :retry)
  end

  def next(retry, :retry) do
    case Exchange.time_left(retry.deadline) do
      0 -> {:refused, :timeout}
      left -> {:ok, %{retry | request: %{retry.request | timeout: left}}}
    end
  end
end
