defmodule Tokenizers.Encoding do
  @moduledoc """
  The result of encoding: tokens, and what is known about them.

  It is a plain value, and no function here calls a worker. Offsets and positions are bytes of
  the original text and lie between characters, so they are safe for `binary_part/3`. The
  `get_u32_*` functions give native-endian binaries for `Nx.from_binary(binary, :u32)`.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("openai-community/gpt2")
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "Hello world")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["Hello", "Ġworld"]
      iex> Tokenizers.Encoding.get_offsets(encoding)
      [{0, 5}, {5, 11}]
      iex> Tokenizers.Encoding.char_to_token(encoding, 7, 0)
      1
      iex> Tokenizers.Encoding.word_to_chars(encoding, 1, 0)
      {5, 11}

  Tokens, words and sequences count from 0. A word is a piece that the pre-tokenizer made. A
  `sequence_id` is 0 for a single text or the first of a pair, and 1 for the second. A lookup
  gives `nil` when nothing is there.

  Lists, padding and overflow windows are built when you ask for them. A function raises
  `Pytok.Error` if what it would build is over the `:max_result_bytes` of the pool that made the
  encoding. A getter's result holds only its own memory, while the encoding holds all the tokens
  of its text, those that truncation cut off included.
  """

  alias Pytok.Call.Footprint
  alias Pytok.Encoding.{Assembly, Overflow, Stretch}
  alias Pytok.Support.{Binaries, Options}

  defstruct stretches: [], length: 0, ranges: %{}, overflow: {:list, []}, max_result_bytes: nil

  @type t :: %__MODULE__{}
  @type span :: {non_neg_integer(), non_neg_integer()}

  @type padding_opts :: [
          pad_id: non_neg_integer(),
          pad_type_id: non_neg_integer(),
          pad_token: String.t(),
          direction: :left | :right
        ]

  @type truncation_opts :: [stride: non_neg_integer(), direction: :left | :right]

  @padding_schema Options.prepare(Stretch.padding_schema())
  @direction {{:in, [:left, :right]}, :right}

  @doc """
  The number of tokens, special tokens and padding included.
  """
  @spec get_length(t()) :: non_neg_integer()
  def get_length(%__MODULE__{length: length}), do: length

  @doc "The same as `get_length/1`."
  @spec n_tokens(t()) :: non_neg_integer()
  def n_tokens(encoding), do: get_length(encoding)

  @doc "The number of input sequences: 2 for a pair."
  @spec get_n_sequences(t()) :: pos_integer()
  def get_n_sequences(%__MODULE__{ranges: ranges}), do: max(map_size(ranges), 1)

  @doc "Counts every token as part of the sequence `id`."
  @spec set_sequence_id(t(), non_neg_integer()) :: t()
  def set_sequence_id(%__MODULE__{} = encoding, id) when is_integer(id) and id >= 0,
    do: %{encoding | ranges: Map.put(encoding.ranges, id, {0, encoding.length})}

  for {column, meaning} <- [
        ids: "Each token's id",
        type_ids: "Each token's type id",
        attention_mask: "0 for padding and 1 for other tokens",
        special_tokens_mask: "1 for padding and the post-processor's tokens, and 0 for others"
      ] do
    @doc "#{meaning}."
    @spec unquote(:"get_#{column}")(t()) :: [non_neg_integer()]
    def unquote(:"get_#{column}")(%__MODULE__{} = encoding) do
      listed(encoding, unquote(column), Footprint.numbers(encoding.length))
    end

    @doc "#{meaning}, packed."
    @spec unquote(:"get_u32_#{column}")(t()) :: binary()
    def unquote(:"get_u32_#{column}")(%__MODULE__{} = encoding) do
      check!(encoding, 4 * encoding.length)
      encoding.stretches |> packed(unquote(column)) |> IO.iodata_to_binary() |> Binaries.detach()
    end
  end

  defp check!(encoding, bytes),
    do: Footprint.check!(Assembly.limit(encoding), bytes, "the column")

  defp packed([], _column), do: []

  defp packed([stretch | rest], column),
    do: [Stretch.packed(stretch, column) | packed(rest, column)]

  defp listed(encoding, column, bytes) do
    check!(encoding, bytes)
    list(encoding.stretches, column)
  end

  defp list([], _column), do: []
  defp list([stretch | rest], column), do: Stretch.listed(stretch, column, list(rest, column))

  @doc """
  Each token as the vocabulary spells it, with marks such as `##` or `Ġ`.
  """
  @spec get_tokens(t()) :: [String.t()]
  def get_tokens(%__MODULE__{} = encoding),
    do:
      listed(
        encoding,
        :tokens,
        Footprint.binaries(encoding.length, Assembly.text_size(encoding))
      )

  @doc "The word that each token is part of, or `nil` for a special token."
  @spec get_word_ids(t()) :: [non_neg_integer() | nil]
  def get_word_ids(%__MODULE__{} = encoding),
    do: listed(encoding, :word_ids, Footprint.numbers(encoding.length))

  @doc """
  The `{start, stop}` bytes of its input that each token covers, `stop` excluded.

  Padding and the post-processor's tokens have `{0, 0}`. In a pair, each text counts from 0.
  """
  @spec get_offsets(t()) :: [span()]
  def get_offsets(%__MODULE__{} = encoding),
    do: listed(encoding, :offsets, Footprint.spans(encoding.length))

  @doc "The input that each token came from, or `nil` for a special token."
  @spec get_sequence_ids(t()) :: [non_neg_integer() | nil]
  def get_sequence_ids(%__MODULE__{length: length} = encoding) do
    check!(encoding, Footprint.numbers(length))

    # Where two ranges overlap, the later sequence counts.
    ranges = for id <- (get_n_sequences(encoding) - 1)..0//-1, do: {id, range(encoding, id)}
    edges = for {_id, {start, stop}} <- ranges, edge <- [start, stop], do: edge
    sequence_ids(:lists.usort([0, length | edges]), ranges)
  end

  defp sequence_ids([_last_edge], _ranges), do: []

  defp sequence_ids([start, stop | edges], ranges) do
    id =
      Enum.find_value(ranges, fn {id, {first, last}} ->
        if first <= start and stop <= last, do: id
      end)

    Stretch.repeat(id, stop - start, sequence_ids([stop | edges], ranges))
  end

  @doc """
  The windows of what truncation cut off. They are built by this call.

  A pair that is cut on both sides has a window for each combination, which soon makes millions.
  Raises `Pytok.Error`, before it builds any, if they are over `:max_result_bytes`.
  """
  @spec get_overflowing(t()) :: [t()]
  def get_overflowing(%__MODULE__{} = encoding), do: Overflow.windows!(encoding)

  @doc "The first token of a word, and the one after its last."
  @spec word_to_tokens(t(), non_neg_integer(), non_neg_integer()) :: span() | nil
  def word_to_tokens(encoding, word, sequence_id) when is_integer(word) do
    case for {^word, token} <- in_sequence(encoding, sequence_id, &get_word_ids/1), do: token do
      [] -> nil
      tokens -> {hd(tokens), List.last(tokens) + 1}
    end
  end

  @doc "The bytes that a word covers."
  @spec word_to_chars(t(), non_neg_integer(), non_neg_integer()) :: span() | nil
  def word_to_chars(encoding, word, sequence_id) do
    with {first, stop} <- word_to_tokens(encoding, word, sequence_id),
         do: {elem(at(encoding, first, :offsets), 0), elem(at(encoding, stop - 1, :offsets), 1)}
  end

  @doc "The input that a token came from."
  @spec token_to_sequence(t(), non_neg_integer()) :: non_neg_integer() | nil
  def token_to_sequence(%__MODULE__{ranges: ranges, length: length}, token) when ranges == %{},
    do: if(token in 0..length, do: 0)

  def token_to_sequence(%__MODULE__{ranges: ranges}, token),
    do:
      Enum.find_value(ranges, fn {id, {start, stop}} ->
        if start <= token and token < stop, do: id
      end)

  @doc "A token's sequence, and the bytes that it covers there."
  @spec token_to_chars(t(), non_neg_integer()) :: {non_neg_integer(), span()} | nil
  def token_to_chars(encoding, token), do: with_sequence(encoding, token, :offsets)

  @doc "A token's sequence, and its word there."
  @spec token_to_word(t(), non_neg_integer()) :: {non_neg_integer(), non_neg_integer()} | nil
  def token_to_word(encoding, token), do: with_sequence(encoding, token, :word_ids)

  @doc "The token that covers a byte position."
  @spec char_to_token(t(), non_neg_integer(), non_neg_integer()) :: non_neg_integer() | nil
  def char_to_token(encoding, position, sequence_id) do
    encoding
    |> in_sequence(sequence_id, &get_offsets/1)
    |> Enum.find_value(fn {{start, stop}, token} ->
      if start <= position and position < stop, do: token
    end)
  end

  @doc "The word that covers a byte position."
  @spec char_to_word(t(), non_neg_integer(), non_neg_integer()) :: non_neg_integer() | nil
  def char_to_word(encoding, position, sequence_id) do
    token = char_to_token(encoding, position, sequence_id)
    with {_sequence, word} <- token && token_to_word(encoding, token), do: word
  end

  defp range(encoding, id), do: Map.get(encoding.ranges, id, {0, encoding.length})

  defp in_sequence(encoding, id, column) do
    {start, stop} = range(encoding, id)
    encoding |> column.() |> Enum.slice(start, stop - start) |> Enum.with_index(start)
  end

  defp with_sequence(encoding, token, column) do
    sequence = token_to_sequence(encoding, token)
    value = sequence && at(encoding, token, column)
    value && {sequence, value}
  end

  defp at(encoding, token, column),
    do:
      encoding.stretches
      |> Stretch.slice({token, token + 1})
      |> list(column)
      |> List.first()

  @doc """
  Pads to at least `target_length`, and each overflow window too.

  Padding has 0 in the attention mask. Raises `ArgumentError` past the default pool's
  `:max_padded_length`, and `ErlangError` for a bad option.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "ab")
      iex> padded = Tokenizers.Encoding.pad(encoding, 3, direction: :left)
      iex> Tokenizers.Encoding.get_tokens(padded)
      ["[PAD]", "a", "b"]

  ## Options

    * `:direction` - the end to pad, `:right` (default) or `:left`.
    * `:pad_id`, `:pad_type_id` - the padding's id and type id. Both default to `0`.
    * `:pad_token` - its text. Defaults to `"[PAD]"`.
  """
  @spec pad(t(), non_neg_integer(), padding_opts()) :: t()
  def pad(%__MODULE__{} = encoding, target_length, opts \\ []) do
    options = Options.native!(opts, @padding_schema)
    Assembly.pad(encoding, Assembly.padded_length!(target_length), options)
  end

  @doc """
  Cuts to at most `max_length` tokens. What is cut off is in `get_overflowing/1`.

  It cuts special tokens like any other; `Tokenizers.Tokenizer.set_truncation/2` keeps them. Raises
  `ArgumentError` if it must cut and the stride is not less than a positive `max_length`, and
  `ErlangError` for a bad option.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "abb")
      iex> cut = Tokenizers.Encoding.truncate(encoding, 2, stride: 1)
      iex> windows = [cut | Tokenizers.Encoding.get_overflowing(cut)]
      iex> Enum.map(windows, &Tokenizers.Encoding.get_tokens/1)
      [["a", "b"], ["b", "b"]]

  ## Options

    * `:direction` - the end to cut, `:right` (default) or `:left`.
    * `:stride` - how many tokens each window shares with the one before. Defaults to `0`.
  """
  @spec truncate(t(), non_neg_integer(), truncation_opts()) :: t()
  def truncate(%__MODULE__{} = encoding, max_length, opts \\ [])
      when is_integer(max_length) and max_length >= 0 do
    options = Options.native!(opts, stride: {:count, 0}, direction: @direction)
    Assembly.truncate(encoding, max_length, options.stride, options.direction == :left)
  end

  @doc """
  Applies each `Tokenizers.Encoding.Transformation` in turn.

  Each step raises as the function of its name does.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "ab")
      iex> alias Tokenizers.Encoding.Transformation
      iex> steps = [Transformation.truncate(1), Transformation.pad(2)]
      iex> encoding |> Tokenizers.Encoding.transform(steps) |> Tokenizers.Encoding.get_tokens()
      ["a", "[PAD]"]
  """
  @spec transform(t(), [Tokenizers.Encoding.Transformation.t()]) :: t()
  def transform(%__MODULE__{} = encoding, transformations),
    do: Assembly.transform(encoding, transformations, __MODULE__)

  defimpl Inspect do
    def inspect(encoding, opts) do
      # A list shows `limit` items, or `printable_limit` if it looks like a charlist. Any number
      # is less than `:infinity`. One id more makes it end in "...".
      shown = min(encoding.length, max(opts.limit, opts.printable_limit))
      ids = encoding |> @for.truncate(shown + 1) |> @for.get_ids()
      Pytok.Support.Inspection.doc(encoding, [length: encoding.length, ids: ids], opts)
    end
  end
end
