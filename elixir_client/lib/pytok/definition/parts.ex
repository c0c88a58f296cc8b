defmodule Pytok.Definition.Parts do
  @moduledoc false
  # The large pieces of a tokenizer: each is msgpack, and workers know it by its SHA-256.

  alias Pytok.Call.Msgpack

  @roles [:model, :added_tokens, :normalizer, :pre_tokenizer, :post_processor, :decoder]

  @type part :: {digest :: binary(), packed :: binary()}
  @type t :: %{atom() => part() | nil}

  @spec only_model(part()) :: t()
  def only_model(model), do: @roles |> Map.new(&{&1, nil}) |> Map.put(:model, model)

  @spec from_wire(map()) :: t()
  def from_wire(reply), do: Map.new(@roles, &{&1, part_from_wire(reply[Atom.to_string(&1)])})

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

  @spec take(t(), [binary()]) :: [part()]
  def take(parts, digests),
    do: for({_role, {digest, _} = part} <- parts, digest in digests, uniq: true, do: part)

  @doc "What a request names a tokenizer by."
  @spec key(t(), map() | nil, map() | nil) :: binary()
  def key(parts, truncation, padding) do
    digests = for role <- @roles, do: with({digest, _} <- parts[role], do: {:bin, digest})
    Msgpack.pack(digests ++ [truncation, padding])
  end
end
