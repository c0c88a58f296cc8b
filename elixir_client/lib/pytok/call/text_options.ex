defmodule Pytok.Call.TextOptions do
  @moduledoc false
  # The options of every function that encodes, counts or chunks.

  @type t :: %{
          :add_special_tokens => boolean(),
          :special_tokens => :match | :text | :error,
          :timeout => timeout() | nil,
          optional(atom()) => term()
        }

  @spec schema() :: Pytok.Support.Options.schema()
  def schema do
    [
      add_special_tokens: {:boolean, true},
      special_tokens: {{:in, [:match, :text, :error]}, :match},
      timeout: {:timeout, nil}
    ]
  end

  @doc "With `:errors`, which the mirrors don't take."
  @spec schema_with_errors() :: Pytok.Support.Options.schema()
  def schema_with_errors, do: schema() ++ [Pytok.Call.Result.errors_option()]

  @doc "A request's last arguments. The default sends none, so that every release can serve it."
  @spec guard_arguments(t()) :: list()
  def guard_arguments(%{special_tokens: :match}), do: []
  def guard_arguments(%{special_tokens: mode}), do: [mode]
end
