defprotocol Pytok.Chat.Message do
  @moduledoc """
  Lets `Pytok.Chat` take an app's own structs as messages. Only the fields that you name reach the
  model, and `Pytok.Chat.fit/3` gives the same structs back.

      defmodule MyApp.Post do
        @derive {Pytok.Chat.Message, role: :sender, content: :body}
        defstruct [:id, :sender, :body, :inserted_at]
      end

  Each option names a field of the message, and the struct's field that holds it. The fields `:role`,
  `:content`, `:reasoning_content`, `:tool_calls` and `:tool_call_id` count under their own names
  unless an option names another. A struct inside a message, such as an embedded tool call, can
  derive the protocol too.

  Implement it yourself where a value has to be worked out:

      defimpl Pytok.Chat.Message, for: MyApp.Comment do
        def to_message(comment),
          do: %{role: if(comment.bot?, do: :assistant, else: :user), content: comment.text}
      end
  """

  @doc "The struct's message, as a map or a keyword list."
  @spec to_message(t()) :: map() | keyword()
  def to_message(struct)
end

defimpl Pytok.Chat.Message, for: Any do
  @usual [:role, :content, :reasoning_content, :tool_calls, :tool_call_id]

  defmacro __deriving__(module, struct, options) do
    unless Keyword.keyword?(options) and Enum.all?(options, &is_map_key(struct, elem(&1, 1))) do
      raise ArgumentError,
            "expected each option of Pytok.Chat.Message to name a field of #{inspect(module)}, " <>
              "as in role: :sender, got: #{inspect(options)}"
    end

    usual = for name <- @usual, is_map_key(struct, name), do: {name, name}
    fields = Keyword.merge(usual, options)

    quote do
      defimpl Pytok.Chat.Message, for: unquote(module) do
        def to_message(struct),
          do: Map.new(unquote(fields), fn {name, field} -> {name, Map.fetch!(struct, field)} end)
      end
    end
  end

  def to_message(other),
    do: raise(Protocol.UndefinedError, protocol: Pytok.Chat.Message, value: other)
end
