defmodule Pytok.Encoding.Stretch do
  @moduledoc false
  # Tokens `start` to `stop` of a packed run, or that many of one padding token.
  # docs/protocol.md describes runs, labels and windows.

  alias Pytok.Support.Binaries

  @no_word 0xFFFFFFFF

  defstruct [:source, :start, :stop, :type_id, :special, :sequence_ids, :window, :first_offsets]

  @type t :: %__MODULE__{}

  @doc "The stretch that truncation keeps of one in an answer."
  @spec from_wire(list()) :: t()
  def from_wire([<<count::native-32, _::binary>> = run, label, window]) do
    whole = relabel(%__MODULE__{source: run, start: 0, stop: count, window: window}, label)

    case window do
      nil -> whole
      [length, _stride, from_left | _] -> window(whole, first_span(count, length, from_left))
    end
  end

  @spec padding(non_neg_integer(), map()) :: t()
  def padding(count, options) do
    stretch = %__MODULE__{source: {options.pad_id, options.pad_token}, start: 0, stop: count}
    relabel(stretch, [options.pad_type_id, true, []])
  end

  defp relabel(stretch, [type_id, special, sequence_ids]),
    do: %{stretch | type_id: type_id, special: special, sequence_ids: sequence_ids}

  @spec size(t()) :: non_neg_integer()
  def size(stretch), do: stretch.stop - stretch.start

  @doc "The bytes of all its tokens' texts."
  @spec text_size(t()) :: non_neg_integer()
  def text_size(%{source: {_id, token}} = stretch), do: size(stretch) * byte_size(token)

  def text_size(stretch),
    do: text_before(stretch, stretch.stop) - text_before(stretch, stretch.start)

  @doc "The bytes of the reply that it holds, which cover the tokens that truncation cut off too."
  @spec held_size(t()) :: non_neg_integer()
  def held_size(%{source: run, window: [_, _, _, _, offsets]}) when is_binary(offsets),
    do: byte_size(run) + byte_size(offsets)

  def held_size(%{source: run}), do: byte_size(run)

  @doc "The number of its windows, the kept one included."
  @spec window_count(t()) :: pos_integer()
  def window_count(%{window: nil}), do: 1

  def window_count(%{source: <<count::native-32, _::binary>>, window: [length, stride | _]}),
    do: span_count(count, length, stride)

  @spec longest_window(t()) :: non_neg_integer()
  def longest_window(%{source: <<count::native-32, _::binary>>, window: [0 | _]}), do: count
  def longest_window(stretch), do: size(stretch)

  @doc "The windows of what truncation cut off."
  @spec overflow(t()) :: [t()]
  def overflow(%{window: nil}), do: []

  def overflow(%{source: <<count::native-32, _::binary>>} = stretch) do
    [length, stride, from_left, label, _leading_offsets] = stretch.window

    for span <- tl(spans(count, length, stride, from_left)),
        do: %{relabel(window(stretch, span), label) | window: nil}
  end

  defp window(%{window: [_, _, _, _, leading_offsets]} = stretch, {start, stop}) do
    first = if leading_offsets && start < stop, do: binary_part(leading_offsets, 8 * start, 8)
    %{stretch | start: start, stop: stop, first_offsets: first}
  end

  @spec first_span(non_neg_integer(), non_neg_integer(), boolean()) :: Tokenizers.Encoding.span()
  def first_span(total, length, from_left),
    do: if(from_left, do: {total - length, total}, else: {0, length})

  @doc "The span that truncation keeps, then each span of overflow."
  @spec spans(non_neg_integer(), non_neg_integer(), non_neg_integer(), boolean()) :: [
          Tokenizers.Encoding.span()
        ]
  def spans(total, 0, _stride, _from_left), do: [{0, 0}, {0, total}]

  def spans(total, length, stride, from_left) do
    for start <- 0..(total - stride - 1)//length - stride do
      stop = min(start + length, total)
      if from_left, do: {total - stop, total - start}, else: {start, stop}
    end
  end

  @doc "The length of `spans/4`."
  @spec span_count(non_neg_integer(), non_neg_integer(), non_neg_integer()) :: pos_integer()
  def span_count(_total, 0, _stride), do: 2
  def span_count(total, length, stride), do: div(total - stride - 1, length - stride) + 1

  @doc "A span of the tokens of several stretches. As in the reference, it forgets their sequences."
  @spec slice([t()], {integer(), integer()}) :: [t()]
  def slice([], _span), do: []

  def slice([stretch | rest], {start, stop}) do
    {low, high} = {max(start, 0), min(stop, size(stretch))}
    others = slice(rest, {start - size(stretch), stop - size(stretch)})
    first_offsets = if low == 0, do: stretch.first_offsets
    cut = %{stretch | start: stretch.start + low, stop: stretch.start + high}

    if low < high,
      do: [%{cut | sequence_ids: [], window: nil, first_offsets: first_offsets} | others],
      else: others
  end

  @doc "A column as native unsigned 32-bit numbers."
  @spec packed(t(), :ids | :type_ids | :attention_mask | :special_tokens_mask) :: binary()
  def packed(%{source: {id, _token}} = stretch, :ids), do: repeat(stretch, id)
  def packed(stretch, :ids), do: column(stretch, 0, 1)
  def packed(stretch, :type_ids), do: repeat(stretch, stretch.type_id)

  def packed(stretch, :attention_mask),
    do: repeat(stretch, if(is_binary(stretch.source), do: 1, else: 0))

  def packed(stretch, :special_tokens_mask),
    do: repeat(stretch, if(stretch.special, do: 1, else: 0))

  defp repeat(stretch, value), do: :binary.copy(<<value::native-32>>, size(stretch))

  @spec offsets(t()) :: [Tokenizers.Encoding.span()]
  def offsets(%{source: {_id, _token}} = stretch), do: List.duplicate({0, 0}, size(stretch))
  def offsets(%{first_offsets: nil} = stretch), do: pairs(column(stretch, 1, 2))
  def offsets(stretch), do: pairs(stretch.first_offsets) ++ tl(pairs(column(stretch, 1, 2)))

  defp pairs(packed), do: for(<<start::native-32, stop::native-32 <- packed>>, do: {start, stop})

  @spec word_ids(t()) :: [non_neg_integer() | nil]
  def word_ids(%{source: {_id, _token}} = stretch), do: List.duplicate(nil, size(stretch))

  def word_ids(stretch),
    do: for(<<word::native-32 <- column(stretch, 3, 1)>>, do: if(word != @no_word, do: word))

  @spec tokens(t()) :: [String.t()]
  def tokens(%{source: {_id, token}} = stretch), do: List.duplicate(token, size(stretch))

  def tokens(%{source: <<count::native-32, _::binary>> = run} = stretch),
    do: texts(column(stretch, 4, 1), run, 4 + 20 * count, text_before(stretch, stretch.start))

  defp text_before(_stretch, 0), do: 0

  defp text_before(%{source: <<count::native-32, _::binary>> = run}, token) do
    <<bytes::native-32>> = binary_part(run, 4 + 16 * count + 4 * (token - 1), 4)
    bytes
  end

  # The BEAM itself copies a slice of up to 64 bytes.
  defp texts(<<stop::native-32, ends::binary>>, run, base, done) when stop - done <= 64,
    do: [binary_part(run, base + done, stop - done) | texts(ends, run, base, stop)]

  defp texts(<<stop::native-32, ends::binary>>, run, base, done),
    do: [
      Binaries.detach(binary_part(run, base + done, stop - done)) | texts(ends, run, base, stop)
    ]

  defp texts(<<>>, _run, _base, _done), do: []

  defp column(%{source: <<count::native-32, _::binary>> = run} = stretch, before, width),
    do:
      binary_part(
        run,
        4 + 4 * (before * count + width * stretch.start),
        4 * width * size(stretch)
      )
end
