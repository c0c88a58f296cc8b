defmodule Pytok.Definition.TokenIds do
  @moduledoc false
  # Finds tokens' ids in a tokenizer's own parts, with no worker.
  #
  # The results are those of Python's `Pipeline.token_to_id`, to which a test holds them.

  alias Pytok.Definition.Parts

  @doc "The ids of those of `tokens` that the tokenizer has. It reads the whole vocabulary."
  @spec find(Parts.t(), [String.t()]) :: %{String.t() => non_neg_integer()}
  def find(_parts, []), do: %{}

  def find(parts, tokens) do
    [_format, _options, spellings, packed_ids, _table] = Parts.unpack(parts.model)
    ids = for <<token_id::native-32 <- packed_ids>>, do: token_id
    entries = Enum.zip(:binary.split(spellings, <<0xFF>>, [:global]), ids)
    added = added(parts)

    # Maps of a whole vocabulary are slow to build, so only the entries that matter go in.
    wanted = MapSet.new(tokens ++ Map.keys(Map.new(added)))
    in_model = for {token, _} = entry <- entries, token in wanted, into: %{}, do: entry
    used = MapSet.new(ids)

    {kept, clashing} =
      Enum.split_with(added, fn {token, token_id} ->
        token_id not in used or in_model[token] == token_id
      end)

    in_model
    |> Map.merge(renumber(Map.new(kept), clashing, in_model, used, length(ids)))
    |> Map.take(tokens)
  end

  @doc "Each added token with the id that it was given, which a new model may have taken since."
  @spec added(Parts.t()) :: [{String.t(), non_neg_integer()}]
  def added(parts),
    do: for(token <- Parts.unpack(parts.added_tokens) || [], do: {token["content"], token["id"]})

  # An added token whose id the model uses gets the model's own for it, or else the next free one.
  defp renumber(kept, clashing, in_model, used, vocab_size) do
    first_free = Enum.max([vocab_size | Enum.map(Map.values(kept), &(&1 + 1))])

    {added, _next} =
      Enum.reduce(clashing, {kept, first_free}, fn
        {token, _old_id}, {added, next} when is_map_key(in_model, token) ->
          {Map.put(added, token, in_model[token]), next}

        {token, _old_id}, {added, next} ->
          token_id = next |> Stream.iterate(&(&1 + 1)) |> Enum.find(&(&1 not in used))
          {Map.put(added, token, token_id), token_id + 1}
      end)

    added
  end
end
