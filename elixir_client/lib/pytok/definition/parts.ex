defmodule Pytok.Definition.Parts do
  @moduledoc false
  # A tokenizer's parts. Each is one component as msgpack, which workers know by its SHA-256.

  alias Pytok.Call.Msgpack

  @stages [:model, :added_tokens, :normalizer, :pre_tokenizer, :post_processor, :decoder]

  @type part :: {digest :: binary(), packed :: binary()}
  @type t :: %{atom() => part() | nil}

  @spec only_model(part()) :: t()
  def only_model(model), do: @stages |> Map.new(&{&1, nil}) |> Map.put(:model, model)

  @spec from_wire(map()) :: t()
  def from_wire(reply), do: Map.new(@stages, &{&1, part_from_wire(reply[Atom.to_string(&1)])})

  @spec part_from_wire([binary()] | nil) :: part() | nil
  def part_from_wire(nil), do: nil
  def part_from_wire([digest, packed]), do: {digest, packed}

  @spec pack(term()) :: part()
  def pack(definition) do
    packed = Msgpack.pack(definition)
    {:crypto.hash(:sha256, packed), packed}
  end

  @spec unpack(part() | nil) :: term()
  def unpack(nil), do: nil
  def unpack({_digest, packed}), do: Msgpack.decode!(packed)

  @doc """
  Where a packed model has its tokens and their ids, each as `{start, size}` in bytes.

  The model is a list that ends in three `bin`s, so the places are counted back from its end.
  """
  @spec vocabulary_spans(part()) :: {span, span} when span: {non_neg_integer(), non_neg_integer()}
  def vocabulary_spans({_digest, packed} = model) do
    [_format, _options, tokens, ids, table] = unpack(model)
    ids_end = byte_size(packed) - packed_size(table)
    tokens_end = ids_end - packed_size(ids)

    {{tokens_end - byte_size(tokens), byte_size(tokens)},
     {ids_end - byte_size(ids), byte_size(ids)}}
  end

  # A worker gives each `bin` the shortest header that holds its size.
  defp packed_size(bin) when byte_size(bin) <= 0xFF, do: 2 + byte_size(bin)
  defp packed_size(bin) when byte_size(bin) <= 0xFFFF, do: 3 + byte_size(bin)
  defp packed_size(bin), do: 5 + byte_size(bin)

  @doc "Each added token with the id that it was given, which a new model may have taken since."
  @spec added_tokens(part() | nil) :: [{String.t(), non_neg_integer()}]
  def added_tokens(nil), do: []

  def added_tokens({_digest, packed} = part) do
    with :unusual <- usual_list(packed),
         do: for(token <- unpack(part), do: {token["content"], token["id"]})
  end

  # Decoding a map for each of many thousand tokens is slow. So these functions read the msgpack
  # that workers nearly always write: an id, a short content and the five flags, in that order.
  defp usual_list(<<0xDC, _count::16, rest::binary>>), do: usual_token(rest, [])
  defp usual_list(<<0xDD, _count::32, rest::binary>>), do: usual_token(rest, [])
  defp usual_list(_few), do: :unusual

  defp usual_token(<<0x87, 0xA2, "id", rest::binary>>, found) do
    case rest do
      <<0::1, token_id::7, rest::binary>> -> usual_content(rest, token_id, found)
      <<0xCC, token_id, rest::binary>> -> usual_content(rest, token_id, found)
      <<0xCD, token_id::16, rest::binary>> -> usual_content(rest, token_id, found)
      <<0xCE, token_id::32, rest::binary>> -> usual_content(rest, token_id, found)
      _other -> :unusual
    end
  end

  defp usual_token(<<>>, found), do: Enum.reverse(found)
  defp usual_token(_other, _found), do: :unusual

  defp usual_content(data, token_id, found) do
    case data do
      <<0xA7, "content", 0b101::3, size::5, token::binary-size(size), rest::binary>> ->
        usual_flags(rest, [{token, token_id} | found])

      <<0xA7, "content", 0xD9, size, token::binary-size(size), rest::binary>> ->
        usual_flags(rest, [{token, token_id} | found])

      _other ->
        :unusual
    end
  end

  defp usual_flags(
         <<0xAB, "single_word", _, 0xA6, "lstrip", _, 0xA6, "rstrip", _, 0xAA, "normalized", _,
           0xA7, "special", _, rest::binary>>,
         found
       ),
       do: usual_token(rest, found)

  defp usual_flags(_other, _found), do: :unusual

  @spec take(t(), [binary()]) :: [part()]
  def take(parts, digests),
    do: for({_stage, {digest, _} = part} <- parts, digest in digests, uniq: true, do: part)

  @doc "The key that names a tokenizer in a request: its parts' digests, its truncation and its padding."
  @spec key(t(), map() | nil, map() | nil) :: binary()
  def key(parts, truncation, padding) do
    digests = for stage <- @stages, do: with({digest, _} <- parts[stage], do: {:bin, digest})
    Msgpack.pack(digests ++ [truncation, padding])
  end
end
