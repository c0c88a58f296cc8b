defmodule Pytok.Chat.Json do
  @moduledoc false
  # Makes a chat's terms into the JSON values that a template sees, ready for msgpack.
  #
  # Templates print objects, so the order of keys decides the ids. A map's keys are sorted, as its
  # own order differs between OTP releases. Pairs and a `Jason.OrderedObject` keep theirs.

  alias Pytok.Call.Result
  alias Pytok.Chat.Message
  alias Pytok.Pool.Config

  # Each value counts this many bytes against `:max_text_bytes` on top of its text, as in Python.
  @value_bytes 16

  @doc "Wraps some items of a list for `convert/3`, with the indices that an error should name."
  @spec some([{term(), non_neg_integer()}]) :: term()
  def some(indexed), do: {__MODULE__, :some, indexed}

  @doc """
  Converts each of the named terms. The limits hold for all of them together.

  Workers of version 0.2 would misread an integer of over 64 bits, so for them it is refused.
  """
  @spec convert(keyword(), Config.t(), boolean()) :: Result.t(keyword())
  def convert(named, config, long_integers?) do
    {converted, _room} =
      Enum.map_reduce(named, config.max_text_bytes, fn {name, term}, room ->
        {converted, room} = named_value(term, name, config.max_json_depth, room)
        {{name, converted}, room}
      end)

    if long_integers? or not long_integer?(Keyword.values(converted)),
      do: {:ok, converted},
      else: Result.invalid("an integer of over 64 bits needs a worker of a later release")
  catch
    {:over, limit} ->
      message = "the chat is over the limit of #{config[limit]} (#{limit})"
      Result.error(:limit, message, %{limit: limit, max: config[limit]})

    {:bad, path, expected, term} ->
      got = inspect(term, limit: 4, printable_limit: 60)

      details =
        for [_name, index | _] when is_integer(index) <- [Enum.reverse(path)],
            into: %{},
            do: {:index, index}

      Result.error(:invalid_input, "#{describe(path)}: expected #{expected}, got #{got}", details)
  end

  defp named_value({__MODULE__, :some, indexed}, name, depth, room) do
    Enum.map_reduce(indexed, room, fn {item, index}, room ->
      value(item, [index, name], depth - 1, room)
    end)
  end

  defp named_value(term, name, depth, room), do: value(term, [name], depth, room)

  defp long_integer?({:long, _integer}), do: true
  defp long_integer?({:map, pairs}), do: Enum.any?(pairs, &long_integer?(elem(&1, 1)))
  defp long_integer?(term), do: is_list(term) and Enum.any?(term, &long_integer?/1)

  # `room` is the bytes left. It is checked at each value, as a small term whose subterms are shared
  # can be huge when it is written out.
  defp value(_term, _path, _depth, room) when room < 0, do: throw({:over, :max_text_bytes})
  defp value(_term, _path, depth, _room) when depth < 0, do: throw({:over, :max_json_depth})

  defp value(text, _path, _depth, room) when is_binary(text),
    do: {string(text), room - @value_bytes - byte_size(text)}

  defp value(term, _path, _depth, room)
       when is_atom(term) or is_float(term) or term in -0x8000000000000000..0xFFFFFFFFFFFFFFFF,
       do: {term, room - @value_bytes}

  defp value(long, _path, _depth, room) when is_integer(long),
    do: {{:long, long}, room - @value_bytes - :erlang.external_size(long)}

  defp value(%{__struct__: Jason.OrderedObject, values: pairs}, path, depth, room),
    do: object(pairs, path, depth, room)

  defp value(%module{} = time, path, depth, room)
       when module in [Date, Time, NaiveDateTime, DateTime],
       do: value(module.to_iso8601(time), path, depth, room)

  defp value(%module{} = struct, path, depth, room) do
    if Message.impl_for(struct),
      do: struct |> Message.to_message() |> from_struct(path, depth, room),
      else:
        throw({:bad, path, "a plain map, or a struct that derives Pytok.Chat.Message", module})
  end

  defp value(%{} = map, path, depth, room) do
    pairs = for {key, item} <- map, do: {key(key, path), item}
    object(List.keysort(pairs, 0), path, depth, room)
  end

  defp value([{_key, _item} | _] = pairs, path, depth, room), do: object(pairs, path, depth, room)

  defp value(list, path, depth, room) when length(list) >= 0 do
    {items, {_index, room}} =
      Enum.map_reduce(list, {0, room - @value_bytes}, fn item, {index, room} ->
        {item, room} = value(item, [index | path], depth - 1, room)
        {item, {index + 1, room}}
      end)

    {items, room}
  end

  defp value(other, path, _depth, _room),
    do: throw({:bad, path, "a string, an atom, a number, a list or a map", other})

  # A struct that gives another struct counts as nesting, or one that gave itself would never end.
  defp from_struct(message, path, depth, room),
    do: value(message, path, if(is_struct(message), do: depth - 1, else: depth), room)

  defp object(pairs, path, depth, room) do
    {pairs, room} =
      Enum.map_reduce(pairs, room - @value_bytes, fn
        {key, item}, room ->
          key = key(key, path)
          {item, room} = value(item, [key | path], depth - 1, room - byte_size(key))
          {{string(key), item}, room}

        other, _room ->
          throw({:bad, path, "only {key, value} pairs", other})
      end)

    {{:map, pairs}, room}
  end

  # Text that is not UTF-8 is sent as `bin`, so that Python can read the frame and name the place.
  defp string(text),
    do: if(is_binary(:unicode.characters_to_binary(text)), do: {:str, text}, else: {:bin, text})

  defp key(key, _path) when is_binary(key), do: key
  defp key(key, _path) when is_atom(key), do: Atom.to_string(key)
  defp key(key, _path) when is_integer(key), do: Integer.to_string(key)
  defp key(key, path), do: throw({:bad, path, "a string or an atom as each key", key})

  defp describe([name]), do: "#{name}"
  defp describe([index | path]) when is_integer(index), do: "#{describe(path)}[#{index}]"
  defp describe([key | path]), do: "#{describe(path)}[#{inspect(key)}]"
end
