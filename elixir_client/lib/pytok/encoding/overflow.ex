defmodule Pytok.Encoding.Overflow do
  @moduledoc false
  # An encoding's `overflow` only says how its windows would be made, as a long pair has millions
  # of them. This counts them, and builds them if they fit in the encoding's limit.

  alias Pytok.Call.Footprint
  alias Pytok.Encoding.{Assembly, Stretch}
  alias Tokenizers.Encoding

  @doc "Raises `Pytok.Error` past `max_result_bytes`."
  @spec windows!(Encoding.t()) :: [Encoding.t()]
  def windows!(%{overflow: overflow} = encoding) do
    limit = Assembly.limit(encoding)
    {count, stretches, tokens} = measure(overflow)
    Footprint.check!(limit, Footprint.encodings(count, stretches, tokens), "the overflow windows")
    if count == 0, do: [], else: build(overflow, limit, & &1)
  end

  # The number of windows, and the most stretches and tokens that one has.
  defp measure({:list, []}), do: {0, 0, 0}
  defp measure({:list, [whole]}), do: {1, length(whole.stretches), whole.length}

  defp measure({:windows, stretches}) do
    combinations = stretches |> Enum.map(&Stretch.window_count/1) |> Enum.product()
    tokens = stretches |> Enum.map(&Stretch.longest_window/1) |> Enum.sum()
    {combinations - 1, length(stretches), tokens}
  end

  defp measure({:padded, overflow, target, _options}) do
    {count, stretches, tokens} = measure(overflow)
    {count, stretches + 1, max(tokens, target)}
  end

  defp measure({:cut, stretches, total, length, stride, _from_left}),
    do: {Stretch.span_count(total, length, stride) - 1, min(length(stretches), length), length}

  # `finish` pads each window as it is made, so that no second list of them is alive.
  defp build({:list, encodings}, _limit, finish), do: Enum.map(encodings, finish)

  defp build({:windows, stretches}, limit, finish) do
    for reversed <- combinations(stretches),
        do: reversed |> Enum.reverse() |> Assembly.join(limit) |> finish.()
  end

  defp build({:padded, overflow, target, options}, limit, finish),
    do: build(overflow, limit, &finish.(Assembly.pad(&1, target, options)))

  defp build({:cut, stretches, total, length, stride, from_left}, limit, finish) do
    for span <- tl(Stretch.spans(total, length, stride, from_left)),
        do: finish.(Assembly.piece(stretches, span, limit))
  end

  # Every overflow of a pair's two sequences together, in the reference's order. Each has its
  # last stretch first, so that they share their tails.
  defp combinations(stretches) do
    {found, _kept} =
      Enum.reduce(stretches, {[], []}, fn stretch, {found, kept} ->
        overflow = Stretch.overflow(stretch)
        longer = for earlier <- found, last <- [stretch | overflow], do: [last | earlier]
        {longer ++ for(last <- overflow, do: [last | kept]), [stretch | kept]}
      end)

    found
  end
end
