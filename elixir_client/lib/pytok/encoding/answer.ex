defmodule Pytok.Encoding.Answer do
  @moduledoc false
  # Reads the answer to `encode` straight from its msgpack into encodings:
  #
  #     [encoding, …]    encoding = [stretch, …]    stretch = [run, label, window]
  #
  # Decoding it to lists first would cost more than all else that a short call does here.

  alias Pytok.Call.Msgpack
  alias Pytok.Encoding.{Assembly, Run, Stretch}
  alias Pytok.Support.Binaries
  alias Tokenizers.Encoding

  # The msgpack tags of a list of three, of `nil`, and of the booleans.
  @three 0x93
  @null 0xC0
  @no 0xC2
  @yes 0xC3

  @spec read(binary(), Pytok.pool(), pos_integer()) :: [Encoding.t()]
  def read(payload, pool, limit) do
    {count, data} = Msgpack.open_list(payload)
    encodings(data, count, nil, pool, limit)
  end

  # Each encoding shares what it has in common with the one before. That is at least the special
  # tokens, which are most of a short text's encoding.
  defp encodings(<<>>, 0, _previous, _pool, _limit), do: []

  defp encodings(data, left, previous, pool, limit) do
    {count, data} = Msgpack.open_list(data)
    {stretches, rest} = stretches(data, count, [])
    encoding = stretches |> compact(pool) |> join(previous, limit)
    [encoding | encodings(rest, left - 1, encoding, pool, limit)]
  end

  defp join(stretches, nil, limit), do: Assembly.join(stretches, limit)
  defp join(stretches, %{stretches: stretches} = previous, _limit), do: previous

  defp join(stretches, previous, limit),
    do: stretches |> share(previous.stretches) |> Assembly.join(limit)

  defp share([stretch | rest], [earlier | earlier_rest]),
    do: [if(stretch == earlier, do: earlier, else: stretch) | share(rest, earlier_rest)]

  defp share(stretches, _earlier), do: stretches

  # A cluster's runs come wide. Narrowed, its encodings are equal to those of a local pool.
  defp compact(stretches, {:cluster, _name}) do
    for stretch <- stretches,
        do:
          if(stretch.special, do: stretch, else: %{stretch | source: Run.narrow(stretch.source)})
  end

  defp compact(stretches, _local_pool), do: stretches

  defp stretches(<<rest::binary>>, 0, done), do: {:lists.reverse(done, []), rest}

  for {tag, bits} <- [{0xC4, 8}, {0xC5, 16}, {0xC6, 32}] do
    defp stretches(
           <<@three, unquote(tag), size::unquote(bits), run::binary-size(size), rest::binary>>,
           left,
           done
         ),
         do: labelled(rest, Binaries.detach(run), left, done)
  end

  # The first two clauses take the usual stretch: not truncated, and of no sequence or of one.
  defp labelled(<<@three, type_id, special, 0x90, @null, rest::binary>>, run, left, done)
       when type_id < 0x80 and special in [@no, @yes] do
    stretch = Stretch.from_wire(run, [type_id, special == @yes, []], nil)
    stretches(rest, left - 1, [stretch | done])
  end

  defp labelled(<<@three, type_id, @no, 0x91, sequence, @null, rest::binary>>, run, left, done)
       when type_id < 0x80 and sequence < 0x80 do
    stretch = Stretch.from_wire(run, [type_id, false, [sequence]], nil)
    stretches(rest, left - 1, [stretch | done])
  end

  defp labelled(<<data::binary>>, run, left, done) do
    {label, data} = Msgpack.take(data)
    {window, rest} = Msgpack.take(data)
    stretches(rest, left - 1, [Stretch.from_wire(run, label, window) | done])
  end
end
