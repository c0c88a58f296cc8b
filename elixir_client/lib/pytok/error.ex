defmodule Pytok.Error do
  @moduledoc """
  Raised by functions that return a bare value, such as `Tokenizers.Tokenizer.get_vocab/2`.

  `reason` is what the others would return: a message, `:timeout`, `:overloaded` or
  `:worker_crashed`.
  """

  defexception [:reason]

  @type reason :: String.t() | :timeout | :overloaded | :worker_crashed
  @type t :: %__MODULE__{reason: reason()}

  @impl true
  def message(%{reason: :timeout}), do: "the tokenizer did not answer before the deadline"
  def message(%{reason: :overloaded}), do: "too many requests are waiting for the pool"
  def message(%{reason: :worker_crashed}), do: "the request kept ending its worker"
  def message(%{reason: reason}), do: to_string(reason)
end
