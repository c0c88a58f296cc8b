defmodule Pytok.Definition.TokenTable do
  @moduledoc false
  # A hash table from tokens to ids and back. It is made of binaries, which processes share.
  #
  # The entries stay in `data`, a binary that the table only points into:
  #
  #     data     ... "a" FF "bc" FF "a" FF ... 7 8 9 ...   the tokens, and at `ids_at` their ids
  #     starts       ^      ^       ^      ^               where each token starts, and the end
  #
  # `by_token` and `by_id` each chain the entries that share a bucket, from the last to the first:
  #
  #     | the last entry of each bucket | the entry before each entry in its bucket |
  #
  # There are as many buckets as entries. Entries count from 1, and 0 ends a chain. So of equal
  # tokens or ids the last wins, and building takes linear time even if all the tokens collide.
  # `by_id` is `:in_order` if the ids are 0, 1, 2 and so on, as an id then gives its entry.
  # All numbers are 32 bits wide, in the machine's byte order.

  require Record

  alias Pytok.Support.Binaries

  Record.defrecordp(:table, [:count, :ids_at, :starts, :by_token, :by_id])

  @opaque t ::
            record(:table,
              count: non_neg_integer(),
              ids_at: non_neg_integer(),
              starts: binary(),
              by_token: binary(),
              by_id: binary() | :in_order
            )
  @type span :: {start :: non_neg_integer(), size :: non_neg_integer()}

  # This byte never occurs in UTF-8, so it can end each token.
  @token_end 0xFF

  @compile {:inline, number: 2, first: 3, before: 3, id_at: 3}

  @doc "Indexes the tokens and the ids that lie at these places in `data`."
  @spec new(binary(), span(), span()) :: t()
  def new(data, {tokens_at, _size} = tokens, {ids_at, ids_size} = ids) do
    count = div(ids_size, 4)
    ids = :binary.part(data, ids)
    starts = starts(:binary.part(data, tokens), tokens_at, <<tokens_at::native-32>>)

    table(
      count: count,
      ids_at: ids_at,
      starts: starts,
      by_token: chains(hashes(starts, data, <<>>), count),
      by_id: if(in_order?(ids, 0), do: :in_order, else: chains(ids, count))
    )
  end

  @doc "Lays out `{token, id}` pairs, and gives their table with its data."
  @spec of_pairs([{binary(), non_neg_integer()}]) :: {t(), binary()}
  def of_pairs(pairs) do
    tokens = for {token, _} <- pairs, into: <<>>, do: <<token::binary, @token_end>>
    ids = for {_, token_id} <- pairs, into: <<>>, do: <<token_id::native-32>>
    data = IO.iodata_to_binary([tokens, ids])
    {new(data, {0, byte_size(tokens)}, {byte_size(tokens), byte_size(ids)}), data}
  end

  @spec count(t()) :: non_neg_integer()
  def count(table(count: count)), do: count

  @spec id_of(t(), binary(), binary()) :: non_neg_integer() | nil
  def id_of(table(count: 0), _data, _token), do: nil

  def id_of(table(count: count, by_token: chains) = table, data, token),
    do: find_token(first(chains, count, :erlang.phash2(token)), table, data, token)

  @spec token_of(t(), binary(), non_neg_integer()) :: binary() | nil
  def token_of(table(count: count, by_id: :in_order) = table, data, token_id),
    do: if(token_id < count, do: token_at(table, data, token_id + 1))

  def token_of(table(count: count, by_id: chains) = table, data, token_id),
    do: find_id(first(chains, count, token_id), table, data, token_id)

  defp find_token(0, _table, _data, _token), do: nil

  defp find_token(entry, table, data, token) do
    table(count: count, starts: starts, by_token: chains) = table
    <<_::binary-size(4 * entry - 4), start::native-32, next::native-32, _::binary>> = starts
    size = next - start - 1

    if size == byte_size(token) and binary_part(data, start, size) == token,
      do: id_at(table, data, entry),
      else: find_token(before(chains, count, entry), table, data, token)
  end

  defp find_id(0, _table, _data, _token_id), do: nil

  defp find_id(entry, table(count: count, by_id: chains) = table, data, token_id) do
    if id_at(table, data, entry) == token_id,
      do: token_at(table, data, entry),
      else: find_id(before(chains, count, entry), table, data, token_id)
  end

  defp token_at(table(starts: starts), data, entry) do
    <<_::binary-size(4 * entry - 4), start::native-32, next::native-32, _::binary>> = starts
    Binaries.detach(binary_part(data, start, next - start - 1))
  end

  defp id_at(table(ids_at: ids_at), data, entry), do: number(data, ids_at + 4 * (entry - 1))
  defp first(chains, count, hash), do: number(chains, 4 * rem(hash, count))
  defp before(chains, count, entry), do: number(chains, 4 * (count + entry - 1))

  defp number(data, position) do
    <<_::binary-size(position), number::native-32, _::binary>> = data
    number
  end

  defp starts(<<@token_end, rest::binary>>, position, found),
    do: starts(rest, position + 1, <<found::binary, position + 1::native-32>>)

  defp starts(<<_, rest::binary>>, position, found), do: starts(rest, position + 1, found)
  # A binary that was appended to has spare room, which a copy gives up.
  defp starts(<<>>, _position, found), do: :binary.copy(found)

  defp hashes(<<start::native-32, starts::binary>>, data, <<>>),
    do: hashes(starts, start, data, <<>>)

  defp hashes(<<next::native-32, starts::binary>>, start, data, found) do
    hash = :erlang.phash2(binary_part(data, start, next - start - 1))
    hashes(starts, next, data, <<found::binary, hash::native-32>>)
  end

  defp hashes(<<>>, _start, _data, found), do: found

  defp in_order?(<<token_id::native-32, rest::binary>>, token_id),
    do: in_order?(rest, token_id + 1)

  defp in_order?(rest, _token_id), do: rest == <<>>

  defp chains(_hashes, 0), do: <<>>

  defp chains(hashes, count) do
    buckets = :atomics.new(count, signed: false)
    links = link(hashes, 1, buckets, count, <<>>)
    IO.iodata_to_binary([lasts(buckets, 1, count, <<>>), links])
  end

  defp link(<<hash::native-32, rest::binary>>, entry, buckets, count, links) do
    before = :atomics.exchange(buckets, rem(hash, count) + 1, entry)
    link(rest, entry + 1, buckets, count, <<links::binary, before::native-32>>)
  end

  defp link(<<>>, _entry, _buckets, _count, links), do: links

  defp lasts(_buckets, bucket, count, found) when bucket > count, do: found

  defp lasts(buckets, bucket, count, found) do
    last = :atomics.get(buckets, bucket)
    lasts(buckets, bucket + 1, count, <<found::binary, last::native-32>>)
  end
end
