defmodule Pytok.Rows.Post do
  @moduledoc false
  # An app's own struct.

  @derive {Pytok.Chat.Message, role: :sender, content: :body}
  defstruct [:id, :sender, :body, :tool_calls, name: "not for the model"]
end

defmodule Pytok.Rows.Call do
  @moduledoc false

  defstruct [:tool, :input]

  defimpl Pytok.Chat.Message do
    def to_message(call), do: [function: [name: call.tool, arguments: call.input]]
  end
end
