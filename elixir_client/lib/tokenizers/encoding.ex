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
  The number of tokens, special tokens and padding included, and overflow windows not.

  It builds no list, so it is cheaper than the length of `get_ids/1`.
  """
  @spec get_length(t()) :: non_neg_integer()
  def get_length(%__MODULE__{length: length}), do: length

  @doc "The same as `get_length/1`."
  @spec n_tokens(t()) :: non_neg_integer()
  def n_tokens(encoding), do: get_length(encoding)

  @doc """
  The number of texts that were encoded together: 2 for a pair, and else 1.
  """
  @spec get_n_sequences(t()) :: pos_integer()
  def get_n_sequences(%__MODULE__{ranges: ranges}), do: max(map_size(ranges), 1)

  @doc """
  Marks all the tokens as the sequence `id`, for look-ups such as `token_to_sequence/2`.

  The type ids don't change.
  """
  @spec set_sequence_id(t(), non_neg_integer()) :: t()
  def set_sequence_id(%__MODULE__{} = encoding, id) when is_integer(id) and id >= 0,
    do: %{encoding | ranges: Map.put(encoding.ranges, id, {0, encoding.length})}

  for {column, meaning} <- [
        ids: "Each token's id, which is what a model takes as its input.",
        type_ids:
          "Each token's type id, by which a model such as BERT tells the texts of a pair apart. " <>
            "The post-processor sets them.",
        attention_mask: "1 for each token that a model should attend to, and 0 for padding.",
        special_tokens_mask:
          "1 for padding and for the tokens that the post-processor added, and 0 for others. " <>
            "A special token that the text itself holds has 0."
      ] do
    @doc meaning
    @spec unquote(:"get_#{column}")(t()) :: [non_neg_integer()]
    def unquote(:"get_#{column}")(%__MODULE__{} = encoding) do
      listed(encoding, unquote(column), Footprint.numbers(encoding.length))
    end

    @doc """
    As `get_#{column}/1`, but as a binary of native-endian unsigned 32-bit numbers.

    It builds no list. `Nx.from_binary(binary, :u32)` makes it a tensor.
    """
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
  Each token as the vocabulary writes it, with marks such as `##` or `Ġ`.

  For the text that a token came from, cut the input at `get_offsets/1`.
  """
  @spec get_tokens(t()) :: [String.t()]
  def get_tokens(%__MODULE__{} = encoding),
    do:
      listed(
        encoding,
        :tokens,
        Footprint.binaries(encoding.length, Assembly.text_size(encoding))
      )

  @doc """
  The index of the word that each token is part of, or `nil` for padding and the post-processor's tokens.

  Use it to spread a word's label over its tokens. In a pair, each text counts its words from 0.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("google-bert/bert-base-uncased")
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "Tokenizers work")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["[CLS]", "token", "##izer", "##s", "work", "[SEP]"]
      iex> Tokenizers.Encoding.get_word_ids(encoding)
      [nil, 0, 0, 0, 1, nil]
  """
  @spec get_word_ids(t()) :: [non_neg_integer() | nil]
  def get_word_ids(%__MODULE__{} = encoding),
    do: listed(encoding, :word_ids, Footprint.numbers(encoding.length))

  @doc """
  The `{start, stop}` bytes of its input that each token covers, `stop` excluded.

  Padding and the post-processor's tokens have `{0, 0}`. In a pair, each text counts from 0.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("google-bert/bert-base-uncased")
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "Café au lait")
      iex> [{0, 0}, {start, stop} | _] = Tokenizers.Encoding.get_offsets(encoding)
      iex> binary_part("Café au lait", start, stop - start)
      "Café"
  """
  @spec get_offsets(t()) :: [span()]
  def get_offsets(%__MODULE__{} = encoding),
    do: listed(encoding, :offsets, Footprint.spans(encoding.length))

  @doc """
  The text of a pair that each token came from, 0 or 1, or `nil` for the post-processor's tokens.

  In question answering, it tells the question's tokens from the context's.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("google-bert/bert-base-uncased")
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, {"Who?", "Me"})
      iex> Tokenizers.Encoding.get_sequence_ids(encoding)
      [nil, 0, 0, nil, 1, nil]
  """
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
  The tokens that truncation cut off, as further encodings, or `[]`. This call builds them.

  A pair that is cut on both sides has a window for each combination, which soon makes millions.
  Raises `Pytok.Error`, before it builds any, if they are over `:max_result_bytes`.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> tokenizer = Tokenizers.Tokenizer.set_truncation(tokenizer, max_length: 2)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "aabba")
      iex> encoding |> Tokenizers.Encoding.get_overflowing() |> Enum.map(&Tokenizers.Encoding.get_tokens/1)
      [["b", "b"], ["a"]]
  """
  @spec get_overflowing(t()) :: [t()]
  def get_overflowing(%__MODULE__{} = encoding), do: Overflow.windows!(encoding)

  @doc """
  The `{start, stop}` indices of a word's tokens, `stop` excluded, or `nil` if there is no such word.

  `word` counts within the text `sequence_id`, and the result within the whole encoding.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("google-bert/bert-base-uncased")
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "Tokenizers work")
      iex> Tokenizers.Encoding.word_to_tokens(encoding, 0, 0)
      {1, 4}
  """
  @spec word_to_tokens(t(), non_neg_integer(), non_neg_integer()) :: span() | nil
  def word_to_tokens(encoding, word, sequence_id) when is_integer(word) do
    case for {^word, token} <- in_sequence(encoding, sequence_id, &get_word_ids/1), do: token do
      [] -> nil
      tokens -> {hd(tokens), List.last(tokens) + 1}
    end
  end

  @doc """
  The `{start, stop}` bytes that a word covers in the text `sequence_id`, `stop` excluded.

  It is `nil` if there is no such word, as when truncation cut it off.
  """
  @spec word_to_chars(t(), non_neg_integer(), non_neg_integer()) :: span() | nil
  def word_to_chars(encoding, word, sequence_id) do
    with {first, stop} <- word_to_tokens(encoding, word, sequence_id),
         do: {elem(at(encoding, first, :offsets), 0), elem(at(encoding, stop - 1, :offsets), 1)}
  end

  @doc """
  The text that the token at this index came from: 0, or 1 for the second of a pair.

  It is `nil` for a token that the post-processor added.
  """
  @spec token_to_sequence(t(), non_neg_integer()) :: non_neg_integer() | nil
  def token_to_sequence(%__MODULE__{ranges: ranges, length: length}, token) when ranges == %{},
    do: if(token in 0..length, do: 0)

  def token_to_sequence(%__MODULE__{ranges: ranges}, token),
    do:
      Enum.find_value(ranges, fn {id, {start, stop}} ->
        if start <= token and token < stop, do: id
      end)

  @doc """
  `{sequence_id, {start, stop}}` for the token at this index: its text, and the bytes that it covers there.

  It is `nil` for a token that the post-processor added, and past the end.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("google-bert/bert-base-uncased")
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, {"Who?", "Me"})
      iex> Enum.map([0, 4], &Tokenizers.Encoding.token_to_chars(encoding, &1))
      [nil, {1, {0, 2}}]
  """
  @spec token_to_chars(t(), non_neg_integer()) :: {non_neg_integer(), span()} | nil
  def token_to_chars(encoding, token), do: with_sequence(encoding, token, :offsets)

  @doc """
  `{sequence_id, word}` for the token at this index: its text, and the index of its word there.

  It is `nil` for padding and the post-processor's tokens, and past the end.
  """
  @spec token_to_word(t(), non_neg_integer()) :: {non_neg_integer(), non_neg_integer()} | nil
  def token_to_word(encoding, token), do: with_sequence(encoding, token, :word_ids)

  @doc """
  The index of the first token that covers the byte `position` of the text `sequence_id`.

  It is `nil` if none does, as for whitespace that the pre-tokenizer dropped. Each call reads all the
  offsets, so for many positions use `get_offsets/1` once.
  """
  @spec char_to_token(t(), non_neg_integer(), non_neg_integer()) :: non_neg_integer() | nil
  def char_to_token(encoding, position, sequence_id) do
    encoding
    |> in_sequence(sequence_id, &get_offsets/1)
    |> Enum.find_value(fn {{start, stop}, token} ->
      if start <= position and position < stop, do: token
    end)
  end

  @doc """
  The index of the word that covers the byte `position` of the text `sequence_id`.

  It is the word of `char_to_token/3`'s token, or `nil` if there is none.
  """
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
