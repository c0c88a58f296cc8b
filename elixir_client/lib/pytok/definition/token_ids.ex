defmodule Pytok.Definition.TokenIds do
  @moduledoc false
  # An index of a tokenizer's tokens and ids, made from its own parts with no worker.
  #
  # A look-up here must equal the worker's operation of the same name, which lookups_test.exs checks.

  require Record

  alias Pytok.Definition.{Parts, TokenTable}

  # Indexes are stored with their tokenizers. Change the tag whenever their layout or that of
  # `TokenTable` changes, so that older ones count as missing.
  Record.defrecordp(:index, :token_ids_v1, [
    :model_digest,
    :added_digest,
    :model,
    :added,
    :added_data,
    :size
  ])

  @type t :: record(:index)

  @doc "Indexes `parts`. If `earlier` is an index of the same model, its model's table is reused."
  @spec new(Parts.t(), term()) :: t()
  def new(%{model: {digest, packed}} = parts, earlier) do
    model =
      case earlier do
        index(model_digest: ^digest, model: model) -> model
        _other -> model_table(parts.model)
      end

    pairs = parts.added_tokens |> Parts.added_tokens() |> settle(model, packed)

    # If added tokens share an id, the first must win. In a table the last wins, so they are reversed.
    {added, added_data} = pairs |> Enum.reverse() |> TokenTable.of_pairs()
    new_count = Enum.count(pairs, &(TokenTable.id_of(model, packed, elem(&1, 0)) == nil))

    index(
      model_digest: digest,
      added_digest: digest(parts.added_tokens),
      model: model,
      added: added,
      added_data: added_data,
      size: TokenTable.count(model) + new_count
    )
  end

  @doc "Whether this index fits these parts. Version 0.1 changes a value's parts, and keeps the index."
  @spec of?(term(), Parts.t()) :: boolean()
  def of?(index(model_digest: model, added_digest: added), %{model: {model, _}} = parts),
    do: added == digest(parts.added_tokens)

  def of?(_other, _parts), do: false

  @spec token_to_id(t(), Parts.t(), binary()) :: non_neg_integer() | nil
  def token_to_id(index(added: added, added_data: data) = index, parts, token),
    do: TokenTable.id_of(added, data, token) || model_id(index, parts, token)

  @doc "A token's id in the model, whatever the added tokens say."
  @spec model_id(t(), Parts.t(), binary()) :: non_neg_integer() | nil
  def model_id(index(model: model), %{model: {_digest, packed}}, token),
    do: TokenTable.id_of(model, packed, token)

  @spec id_to_token(t(), Parts.t(), non_neg_integer()) :: String.t() | nil
  def id_to_token(index, %{model: {_digest, packed}}, token_id) do
    index(model: model, added: added, added_data: data) = index
    TokenTable.token_of(added, data, token_id) || TokenTable.token_of(model, packed, token_id)
  end

  @spec vocab_size(t(), with_added :: boolean()) :: non_neg_integer()
  def vocab_size(index(size: size), true), do: size
  def vocab_size(index(model: model), false), do: TokenTable.count(model)

  defp digest(nil), do: nil
  defp digest({digest, _packed}), do: digest

  defp model_table({_digest, packed} = part) do
    {tokens, ids} = Parts.vocabulary_spans(part)
    TokenTable.new(packed, tokens, ids)
  end

  # Added tokens may have been numbered for another model. If this model uses an added token's id
  # for another token, the added token gets the id that it has in the model, or else a free id.
  defp settle(pairs, model, packed) do
    {kept, clashing} =
      Enum.split_with(pairs, fn {token, token_id} ->
        TokenTable.token_of(model, packed, token_id) in [nil, token] or
          TokenTable.id_of(model, packed, token) == token_id
      end)

    first_free = Enum.reduce(kept, TokenTable.count(model), &max(&2, elem(&1, 1) + 1))

    {renumbered, _next} =
      Enum.map_reduce(clashing, first_free, fn {token, _old_id}, next ->
        case TokenTable.id_of(model, packed, token) do
          nil ->
            token_id = free_id(next, model, packed)
            {{token, token_id}, token_id + 1}

          token_id ->
            {{token, token_id}, next}
        end
      end)

    kept ++ renumbered
  end

  defp free_id(token_id, model, packed) do
    if TokenTable.token_of(model, packed, token_id),
      do: free_id(token_id + 1, model, packed),
      else: token_id
  end
end
