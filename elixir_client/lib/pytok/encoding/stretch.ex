defmodule Pytok.Encoding.Stretch do
  @moduledoc false
  # Tokens `start` to `stop` of a packed run, or that many of one padding token.
  # docs/protocol.md describes runs, labels and windows.

  alias Pytok.Encoding.Run

  defstruct [:source, :start, :stop, :type_id, :special, :sequence_ids, :window, :first_offsets]

  @type t :: %__MODULE__{}
  @type column :: :ids | :type_ids | :attention_mask | :special_tokens_mask

  @doc "The stretch that truncation keeps of one in an answer."
  @spec from_wire(Run.t(), list(), list() | nil) :: t()
  def from_wire(run, [type_id, special, sequence_ids], window) do
    count = Run.count(run)

    whole = %__MODULE__{
      source: run,
      start: 0,
      stop: count,
      type_id: type_id,
      special: special,
      sequence_ids: sequence_ids,
      window: window
    }

    case window do
      nil -> whole
      [length, _stride, from_left | _] -> window(whole, first_span(count, length, from_left))
    end
  end

  @doc "The options of padding, for `Pytok.Support.Options`."
  @spec padding_schema() :: Pytok.Support.Options.schema()
  def padding_schema do
    [
      direction: {{:in, [:left, :right]}, :right},
      pad_id: {:count, 0},
      pad_type_id: {:count, 0},
      pad_token: {:string, "[PAD]"}
    ]
  end

  @spec padding(non_neg_integer(), map()) :: t()
  def padding(count, %{pad_id: pad_id, pad_token: token, pad_type_id: type_id}) do
    %__MODULE__{
      source: {pad_id, token},
      start: 0,
      stop: count,
      type_id: type_id,
      special: true,
      sequence_ids: []
    }
  end

  defp relabel(stretch, [type_id, special, sequence_ids]),
    do: %{stretch | type_id: type_id, special: special, sequence_ids: sequence_ids}

  @spec size(t()) :: non_neg_integer()
  def size(%{start: start, stop: stop}), do: stop - start

  @doc "The bytes of all its tokens' texts."
  @spec text_size(t()) :: non_neg_integer()
  def text_size(%{source: {_id, token}} = stretch), do: size(stretch) * byte_size(token)

  def text_size(%{source: run, start: start, stop: stop}), do: Run.text_size(run, start, stop)

  @doc "The bytes of the reply that it holds, which cover the tokens that truncation cut off too."
  @spec held_size(t()) :: non_neg_integer()
  def held_size(%{source: run, window: [_, _, _, _, offsets]}) when is_binary(offsets),
    do: byte_size(run) + byte_size(offsets)

  def held_size(%{source: run}), do: byte_size(run)

  @doc "The number of its windows, the kept one included."
  @spec window_count(t()) :: pos_integer()
  def window_count(%{window: nil}), do: 1

  def window_count(%{source: run, window: [length, stride | _]}),
    do: span_count(Run.count(run), length, stride)

  @spec longest_window(t()) :: non_neg_integer()
  def longest_window(%{source: run, window: [0 | _]}), do: Run.count(run)
  def longest_window(stretch), do: size(stretch)

  @doc "The windows of what truncation cut off."
  @spec overflow(t()) :: [t()]
  def overflow(%{window: nil}), do: []

  def overflow(%{source: run} = stretch) do
    [length, stride, from_left, label, _leading_offsets] = stretch.window

    for span <- tl(spans(Run.count(run), length, stride, from_left)),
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
  @spec packed(t(), column()) :: iodata()
  def packed(%{source: run, start: start, stop: stop}, :ids) when is_binary(run),
    do: Run.packed_ids(run, start, stop)

  def packed(stretch, column), do: repeat_packed(shared(stretch, column), size(stretch))

  defp repeat_packed(number, 1), do: <<number::native-32>>
  defp repeat_packed(0, count), do: <<0::size(count)-unit(32)>>

  # `:binary.copy/2` makes a call for each copy, so it is given a block of sixteen.
  defp repeat_packed(number, count) do
    four = <<number::native-32, number::native-32, number::native-32, number::native-32>>
    block = <<four::binary-16, four::binary-16, four::binary-16, four::binary-16>>
    [:binary.copy(block, div(count, 16)) | binary_part(block, 0, 4 * rem(count, 16))]
  end

  @doc "A column as a list, in front of `tail`."
  @spec listed(t(), column() | :offsets | :word_ids | :tokens, list()) :: list()
  def listed(%{source: run, start: start, stop: stop} = stretch, column, tail)
      when is_binary(run) and column in [:ids, :offsets, :word_ids, :tokens] do
    case {column, stretch.first_offsets} do
      {:offsets, <<first::native-32, last::native-32>>} ->
        [{first, last} | Run.listed(run, :offsets, start + 1, stop, tail)]

      _ ->
        Run.listed(run, column, start, stop, tail)
    end
  end

  def listed(stretch, column, tail), do: repeat(shared(stretch, column), size(stretch), tail)

  # The value that all its tokens have in a column.
  defp shared(stretch, :type_ids), do: stretch.type_id
  defp shared(stretch, :attention_mask), do: if(is_binary(stretch.source), do: 1, else: 0)
  defp shared(stretch, :special_tokens_mask), do: if(stretch.special, do: 1, else: 0)
  defp shared(%{source: {token_id, _token}}, :ids), do: token_id
  defp shared(%{source: {_token_id, token}}, :tokens), do: token
  defp shared(_padding, :offsets), do: {0, 0}
  defp shared(_padding, :word_ids), do: nil

  @doc "So many of one value, in front of `tail`."
  @spec repeat(term(), non_neg_integer(), list()) :: list()
  def repeat(x, count, tail) when count >= 8,
    do: repeat(x, count - 8, [x, x, x, x, x, x, x, x | tail])

  def repeat(_x, 0, tail), do: tail
  def repeat(x, count, tail), do: repeat(x, count - 1, [x | tail])
end
