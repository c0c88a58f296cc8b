defmodule Pytok.Chat.Fields do
  @moduledoc false
  # Reads and edits a caller's message by the names that a worker has for its fields, whether it is
  # a map, a list of pairs or a struct, and whether its keys are atoms or strings.

  alias Pytok.Chat.Message

  @spec get(term(), String.t()) :: term()
  def get(%{__struct__: Jason.OrderedObject, values: pairs}, name), do: get(pairs, name)

  def get(%_{} = struct, name) do
    message = Message.impl_for(struct) && Message.to_message(struct)
    if message != struct, do: get(message, name)
  end

  def get(%{} = map, name) when is_map_key(map, name), do: map[name]

  def get(object, name) when is_map(object) or length(object) >= 0,
    do: Enum.find_value(object, &(named?(&1, name) && elem(&1, 1)))

  def get(_other, _name), do: nil

  @doc "A copy with `text` at the path of names and indices. With `nil`, that list item is removed."
  @spec edit(term(), [String.t() | non_neg_integer()], String.t() | nil) :: term()
  def edit(_old, [], text), do: text
  def edit(list, [index], nil) when is_integer(index), do: List.delete_at(list, index)

  def edit(list, [index | path], text) when is_integer(index),
    do: List.update_at(list, index, &edit(&1, path, text))

  def edit(%{__struct__: Jason.OrderedObject, values: pairs} = object, path, text),
    do: %{object | values: edit(pairs, path, text)}

  # We don't know which struct field became the message's field, so each that holds the old value is
  # tried with the new one. If no such copy gives the edited message, the result is that message.
  def edit(%_{} = struct, [name | _] = path, text) do
    edited = struct |> Message.to_message() |> edit(path, text)
    {old, new} = {get(struct, name), get(edited, name)}
    copies = for {field, ^old} <- Map.to_list(struct), do: %{struct | field => new}
    Enum.find(copies, edited, &(Message.to_message(&1) == edited))
  end

  def edit(%{} = map, path, text), do: map |> Map.to_list() |> edit(path, text) |> Map.new()

  def edit(pairs, [name | path], text) do
    for {key, value} = pair <- pairs,
        do: if(named?(pair, name), do: {key, edit(value, path, text)}, else: pair)
  end

  defp named?({key, _value}, name) when is_atom(key) or is_integer(key), do: "#{key}" == name
  defp named?({key, _value}, name), do: key == name
  defp named?(_no_pair, _name), do: false
end
