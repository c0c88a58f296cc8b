defmodule Pytok.Error do
  @moduledoc """
  An error that code can match on.

  The functions of `Pytok` and `Pytok.Chat` return it with `errors: :struct`. Their `!` twins raise
  it, as do functions that return a bare value, such as `Tokenizers.Tokenizer.get_vocab/2`.

      iex> {:ok, tokenizer} = Pytok.load("openai-community/gpt2")
      iex> options = [special_tokens: :error, errors: :struct]
      iex> {:error, error} = Pytok.count(tokenizer, ["Hi", "Hi<|endoftext|>"], options)
      iex> {error.kind, error.details}
      {:special_token, %{index: 1, position: 2, token: "<|endoftext|>"}}

    * `:kind` - a `t:kind/0`.
    * `:reason` - the reason that `{:error, reason}` has without `errors: :struct`: a message, `:timeout`,
      `:overloaded` or `:worker_crashed`.
    * `:details` - a map of the numbers and names that the message mentions.

  docs/errors.md lists the kinds and their details.
  """

  # An error that an earlier release stored has only its `reason`.
  defexception [:reason, kind: :unavailable, details: %{}]

  @type kind ::
          :invalid_input
          | :special_token
          | :too_long
          | :limit
          | :template
          | :lost
          | :not_found
          | :network
          | :unavailable
          | :timeout
          | :overloaded
  @type reason :: String.t() | :timeout | :overloaded | :worker_crashed
  @type t :: %__MODULE__{kind: kind(), reason: reason(), details: %{optional(atom()) => term()}}

  @impl true
  def message(%{reason: :timeout}), do: "the tokenizer did not answer before the deadline"
  def message(%{reason: :overloaded}), do: "too many requests are waiting for the pool"
  def message(%{reason: :worker_crashed}), do: "the request kept ending its worker"
  def message(%{reason: reason}), do: to_string(reason)
end
