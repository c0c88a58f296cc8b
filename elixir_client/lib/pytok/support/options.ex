defmodule Pytok.Support.Options do
  @moduledoc false
  # Checks keyword options against a schema of `name: {type, default}`.

  @type schema :: [{atom(), {term(), term()}}]
  @type prepared :: {defaults :: map(), schema()}

  @doc "A schema with its defaults worked out. Keep it in a module attribute for frequent calls."
  @spec prepare(schema()) :: prepared()
  def prepare(schema),
    do: {Map.new(schema, fn {name, {_type, default}} -> {name, default} end), schema}

  @doc "Gives a map with every option of the schema, or raises `ArgumentError`."
  @spec read!(term(), schema() | prepared()) :: map()
  def read!(options, schema) do
    with message when is_binary(message) <- read(options, schema),
         do: raise(ArgumentError, message)
  end

  @doc "As `read!/2`, but raises `ErlangError`, as the `tokenizers` package does from its NIF."
  @spec native!(term(), schema() | prepared()) :: map()
  def native!(options, schema) do
    with message when is_binary(message) <- read(options, schema), do: :erlang.error(message)
  end

  @doc "Gives `value` if it has this type, or raises `ArgumentError`."
  @spec check!(value, term(), String.t()) :: value when value: var
  def check!(value, type, what) do
    if valid?(value, type), do: value, else: raise(ArgumentError, mismatch(what, type, value))
  end

  # Gives the map, or the message for the first bad option.
  defp read(options, schema) when is_list(schema), do: read(options, prepare(schema))
  defp read([], {values, _schema}), do: values

  defp read([option | rest], {values, schema}) do
    with {name, value} <- option, {_name, {type, default}} <- :lists.keyfind(name, 1, schema) do
      cond do
        value === :erlang.map_get(name, values) ->
          read(rest, {values, schema})

        value === default or valid?(value, type) ->
          read(rest, {%{values | name => value}, schema})

        true ->
          mismatch(inspect(name), type, value)
      end
    else
      _ -> "unknown option #{inspect(option)}, expected #{inspect(Keyword.keys(schema))}"
    end
  end

  defp read(other, _prepared), do: "expected a keyword list, got: #{inspect(other)}"

  defp valid?(_value, :any), do: true
  defp valid?(value, :atom), do: is_atom(value) and value != nil
  defp valid?(value, :boolean), do: is_boolean(value)
  defp valid?(value, :map), do: is_map(value)
  defp valid?(value, :string), do: is_binary(value) and String.valid?(value)
  defp valid?(value, :count), do: value in 0..0xFFFFFFFF
  defp valid?(value, :positive), do: is_integer(value) and value > 0
  defp valid?(value, :number), do: is_number(value)
  defp valid?(value, :char), do: value in 0..0xD7FF or value in 0xE000..0x10FFFF
  defp valid?(value, :timeout), do: value == :infinity or valid?(value, :count)
  defp valid?(value, {:in, choices}), do: value in choices
  defp valid?(value, {:struct, module}), do: is_struct(value, module)
  defp valid?(value, {:list, type}), do: is_list(value) and Enum.all?(value, &valid?(&1, type))
  defp valid?(value, {:or, types}), do: Enum.any?(types, &valid?(value, &1))
  defp valid?({a, b}, {:pair, first, second}), do: valid?(a, first) and valid?(b, second)
  defp valid?(_value, {:pair, _first, _second}), do: false

  defp mismatch(what, type, value),
    do: "expected #{what} to be #{describe(type)}, got: #{inspect(value, limit: 8)}"

  defp describe(:atom), do: "an atom"
  defp describe(:count), do: "an integer from 0 to 4294967295"
  defp describe(:positive), do: "a positive integer"
  defp describe(:char), do: "a code point"
  defp describe(:timeout), do: "milliseconds or :infinity"
  defp describe({:in, choices}), do: Enum.map_join(choices, " or ", &inspect/1)
  defp describe({:struct, module}), do: "a #{inspect(module)}"
  defp describe({:list, type}), do: "a list, each item #{describe(type)}"
  defp describe({:or, types}), do: Enum.map_join(types, " or ", &describe/1)
  defp describe({:pair, first, second}), do: "{#{describe(first)}, #{describe(second)}}"
  defp describe(simple), do: "a #{simple}"
end
