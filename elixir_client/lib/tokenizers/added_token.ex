defmodule Tokenizers.AddedToken do
  @moduledoc "A token that is cut out of the text whole, before the model sees it."

  defstruct [:definition]

  @type t :: %__MODULE__{}

  @doc """
  Describes a token for `Tokenizers.Tokenizer.add_tokens/2`.

  Raises `ArgumentError` if `token` is not a string, and `ErlangError` for a bad option.

      iex> token = Tokenizers.AddedToken.new("<mask>", special: true, lstrip: true)
      iex> token |> Tokenizers.AddedToken.info() |> Map.take(["lstrip", "normalized"])
      %{"lstrip" => true, "normalized" => false}

  ## Options

    * `:special` - decoding can skip it. Defaults to `false`.
    * `:single_word` - it doesn't match inside a word. Defaults to `false`.
    * `:lstrip`, `:rstrip` - it takes in the whitespace on that side. Default to `false`.
    * `:normalized` - it is looked for in normalized text. Defaults to `true` unless special.
  """
  @spec new(String.t(), keyword()) :: t()
  def new(token, opts \\ []) do
    flags = for name <- [:special, :single_word, :lstrip, :rstrip], do: {name, {:boolean, false}}
    options = Pytok.Support.Options.native!(opts, [normalized: {:boolean, nil}] ++ flags)
    normalized = if options.normalized == nil, do: not options.special, else: options.normalized

    fields =
      Map.merge(options, %{
        normalized: normalized,
        content: Pytok.Definition.Component.string!(token)
      })

    %__MODULE__{definition: Map.new(fields, fn {name, value} -> {"#{name}", value} end)}
  end

  @doc """
  The token's `"content"` and each option of `new/2`, as a map with string keys.

      iex> Tokenizers.AddedToken.info(Tokenizers.AddedToken.new("<br>"))["content"]
      "<br>"
  """
  @spec info(t()) :: map()
  def info(%__MODULE__{definition: definition}), do: definition

  defimpl Inspect do
    def inspect(token, opts), do: Pytok.Support.Inspection.doc(token, token.definition, opts)
  end
end
