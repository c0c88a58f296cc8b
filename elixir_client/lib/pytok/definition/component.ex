defmodule Pytok.Definition.Component do
  @moduledoc false
  # What the structs of normalizers, pre-tokenizers, post-processors and decoders share.
  # Each holds its `definition`, as tokenizer.json writes it.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Support.Options

  @spec new(module(), String.t(), Enumerable.t()) :: struct()
  def new(module, type, fields \\ []) do
    definition = Map.new(fields, fn {name, value} -> {Atom.to_string(name), value} end)
    struct!(module, definition: Map.put(definition, "type", type))
  end

  @spec sequence(module(), atom(), [struct()]) :: struct()
  def sequence(module, field, components) do
    Options.check!(components, {:list, {:struct, module}}, "the sequence")
    new(module, "Sequence", [{field, Enum.map(components, & &1.definition)}])
  end

  @spec string!(term()) :: String.t()
  def string!(value), do: Options.check!(value, :string, "the argument")

  @spec char!(term()) :: String.t()
  def char!(value), do: <<Options.check!(value, :char, "the character")::utf8>>

  @doc "The name in tokenizer.json of an atom such as `:merged_with_next`."
  @spec variant(atom()) :: String.t()
  def variant(atom), do: atom |> Atom.to_string() |> Macro.camelize()

  @spec metaspace(module(), keyword()) :: struct()
  def metaspace(module, opts) do
    schemes = {{:in, [:always, :first, :never]}, :always}
    options = Options.native!(opts, replacement: {:any, ?▁}, prepend_scheme: schemes)

    fields = [
      replacement: char!(options.replacement),
      prepend_scheme: "#{options.prepend_scheme}",
      split: true
    ]

    new(module, "Metaspace", fields)
  end

  @doc "Has a worker build a component, to find the errors that only Python can, as in a pattern."
  @spec check(struct(), atom()) :: Result.t(struct())
  def check(component, stage),
    do:
      Pytok.Pool
      |> Client.call(:check, [stage, component.definition])
      |> Result.map(fn _ -> component end)

  @spec check!(struct(), atom()) :: struct()
  def check!(component, stage) do
    case check(component, stage) do
      {:error, error} when elem(error, 0) == :invalid -> raise ArgumentError, elem(error, 1)
      result -> Result.unwrap!(result)
    end
  end

  @spec run(struct(), atom(), term()) :: {:ok, term()} | {:error, Pytok.Error.reason()}
  def run(component, operation, input),
    do: Pytok.Pool |> Client.call(operation, [component.definition, input]) |> Result.plain()
end
