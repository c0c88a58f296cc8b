defmodule Pytok.Definition.PostTemplate do
  @moduledoc false
  # Reads the templates of `Tokenizers.PostProcessor.template/1` into tokenizer.json's form.

  @sequences %{"" => "A", "A" => "A", "a" => "A", "B" => "B", "b" => "B"}

  @spec fields(map()) :: keyword()
  def fields(options) do
    special =
      Map.new(options.special_tokens, fn {token, id} ->
        {token, %{"id" => token, "ids" => [id], "tokens" => [token]}}
      end)

    {single, pair} = {pieces(options.single, special), pieces(options.pair, special)}

    if "B" in sequences(single), do: raise(ArgumentError, "the single template can't use $B")

    if ["A", "B"] -- sequences(pair) != [],
      do: raise(ArgumentError, "the pair template must use $A and $B")

    [single: single, pair: pair, special_tokens: special]
  end

  defp sequences(pieces), do: for(%{"Sequence" => %{"id" => id}} <- pieces, do: id)

  defp pieces(template, special) do
    for text <- String.split(template, " ", trim: true) do
      {kind, id, type_id} =
        case String.split(text, ":") do
          [name] -> piece(name, special)
          [name, type_id] -> put_elem(piece(name, special), 2, number(type_id))
          _ -> raise ArgumentError, "can't read #{inspect(text)} in the template"
        end

      %{kind => %{"id" => id, "type_id" => type_id}}
    end
  end

  defp piece("$" <> name, _special) when is_map_key(@sequences, name),
    do: {"Sequence", @sequences[name], 0}

  defp piece("$" <> type_id, _special), do: {"Sequence", "A", number(type_id)}
  defp piece(name, special) when is_map_key(special, name), do: {"SpecialToken", name, 0}

  defp piece(name, _special),
    do: raise(ArgumentError, "#{inspect(name)} is not in :special_tokens")

  defp number(text) do
    case Integer.parse(text) do
      {number, ""} when number in 0..0xFFFFFFFF -> number
      _ -> raise ArgumentError, "expected a type id in the template, got: #{inspect(text)}"
    end
  end
end
