defmodule Pytok.Encoding.Answer do
  @moduledoc false
  # Reads the answer to `encode` straight from its msgpack into encodings:
  #
  #     [encoding, …]    encoding = [stretch, …]    stretch = [run, label, window]
  #
  # Decoding it to lists first would cost more than all else that a short call does here.

  require Record

  alias Pytok.Call.Msgpack
  alias Pytok.Encoding.{Assembly, Run, Stretch}
  alias Pytok.Support.Binaries
  alias Tokenizers.Encoding

  # The msgpack tags of a list of three, of `nil`, and of the booleans.
  @three 0x93
  @null 0xC0
  @no 0xC2
  @yes 0xC3

  # The encodings of a batch usually differ only in the text's run. With BERT, each is
  #
  #     [[run of CLS, label, nil], [ the text's run , label, nil], [run of SEP, label, nil]]
  #     └──────── opening ─────────┘                └────────────── closing ───────────────┘
  #
  # So the first encoding is a template. A later one with the same opening and closing bytes is a
  # copy of it, with another run in `stretch`. `leading` and `trailing` are the stretches of the
  # special tokens before and after that one.
  Record.defrecordp(:template, [:opening, :closing, :leading, :stretch, :trailing, :encoding])

  @spec read(binary(), Pytok.pool(), pos_integer()) :: [Encoding.t()]
  def read(payload, pool, limit) do
    case Msgpack.open_list(payload) do
      {0, <<>>} ->
        []

      {_count, data} ->
        {first, rest} = encoding(data, nil, pool, limit)
        # A cluster's runs have to be narrowed first, so its encodings are all read in full.
        template = if rest != <<>> and is_atom(pool), do: template_of(first, data, rest)
        [first | encodings(rest, template, first, pool, limit)]
    end
  end

  defp encodings(<<>>, _template, _previous, _pool, _limit), do: []

  defp encodings(data, template, previous, pool, limit) do
    {encoding, rest} = copy(data, template) || encoding(data, previous, pool, limit)
    [encoding | encodings(rest, template, encoding, pool, limit)]
  end

  # An encoding is a template only if it is one whole text between special tokens of no sequence.
  defp template_of(%{overflow: {:list, []}} = encoding, data, rest) do
    with {leading, [%{sequence_ids: [0]} = stretch | trailing]} <-
           Enum.split_while(encoding.stretches, & &1.special),
         true <- Enum.all?(leading ++ trailing, &(&1.special and &1.sequence_ids == [])) do
      {_count, items} = Msgpack.open_list(data)
      {_leading, <<@three, from_run::binary>>} = stretches(items, length(leading), [])
      {_run, after_run} = Msgpack.take(from_run)

      template(
        opening: before(data, from_run),
        closing: before(after_run, rest),
        leading: leading,
        stretch: stretch,
        trailing: trailing,
        encoding: encoding
      )
    else
      _ -> nil
    end
  end

  defp template_of(_truncated, _data, _rest), do: nil

  defp before(data, tail), do: binary_part(data, 0, byte_size(data) - byte_size(tail))

  defp copy(_data, nil), do: nil

  defp copy(data, template(opening: opening, closing: closing) = template) do
    {opening_size, closing_size} = {byte_size(opening), byte_size(closing)}

    case data do
      <<^opening::binary-size(opening_size), 0xC5, size::16, run::binary-size(size),
        ^closing::binary-size(closing_size), rest::binary>> ->
        {with_run(template, run), rest}

      <<^opening::binary-size(opening_size), 0xC4, size, run::binary-size(size),
        ^closing::binary-size(closing_size), rest::binary>> ->
        {with_run(template, run), rest}

      _other_shape_or_long ->
        nil
    end
  end

  defp with_run(template, run) do
    template(leading: leading, stretch: stretch, trailing: trailing, encoding: encoding) =
      template

    %{length: length, ranges: %{0 => {start, stop}} = ranges} = encoding
    count = Run.count(run)

    %{
      encoding
      | stretches: leading ++ [%{stretch | source: Binaries.detach(run), stop: count} | trailing],
        length: length - (stop - start) + count,
        ranges: %{ranges | 0 => {start, start + count}}
    }
  end

  # An encoding shares what it has in common with the one before. That is at least the special
  # tokens, which are most of a short text's encoding.
  defp encoding(data, previous, pool, limit) do
    {count, data} = Msgpack.open_list(data)
    {stretches, rest} = stretches(data, count, [])
    {stretches |> compact(pool) |> join(previous, limit), rest}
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
