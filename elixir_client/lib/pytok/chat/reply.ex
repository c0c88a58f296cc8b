defmodule Pytok.Chat.Reply do
  @moduledoc false
  # Turns a worker's events into the caller's, and gathers them for the whole reply.

  # Each list is in reverse order.
  defstruct reasoning: [], content: [], tool_call: [], invalid: []

  @type t :: %__MODULE__{}

  @reasons %{"cut" => :cut, "syntax" => :syntax, "unknown_tool" => :unknown_tool}
  @finishes %{"stop" => :stop, "tool_calls" => :tool_calls, "length" => :length}
  # Mistral's templates refuse a tool call whose id is not nine letters or digits.
  @id_length 9
  @id_characters Enum.concat([?a..?z, ?A..?Z, ?0..?9])

  @spec add(t(), [list()]) :: {[Pytok.Chat.event()], t()}
  def add(reply, found) do
    Enum.flat_map_reduce(found, reply, fn one, reply ->
      {kind, value} = event = event(one)
      {if(kind == :invalid, do: [], else: [event]), Map.update!(reply, kind, &[value | &1])}
    end)
  end

  defp event(["content", text]), do: {:content, text}
  defp event(["reasoning", text]), do: {:reasoning, text}
  defp event(["invalid", [text, reason]]), do: {:invalid, %{text: text, reason: @reasons[reason]}}

  defp event(["tool_call", [id, name, arguments]]) do
    function = %{name: name, arguments: arguments}
    {:tool_call, %{id: id || made_up_id(), type: "function", function: function}}
  end

  # `:rand` would repeat its ids in a process that has seeded it, as for sampling.
  defp made_up_id do
    for <<n::16 <- :crypto.strong_rand_bytes(2 * @id_length)>>,
      into: "",
      do: <<Enum.at(@id_characters, rem(n, length(@id_characters)))>>
  end

  @spec done(t(), String.t()) :: Pytok.Chat.reply()
  def done(reply, finish) do
    message = %{
      role: "assistant",
      content: joined(reply.content),
      reasoning_content: if(reply.reasoning != [], do: joined(reply.reasoning)),
      tool_calls: Enum.reverse(reply.tool_call)
    }

    %{message: message, finish: @finishes[finish], invalid: Enum.reverse(reply.invalid)}
  end

  defp joined(texts), do: texts |> Enum.reverse() |> IO.iodata_to_binary()
end
