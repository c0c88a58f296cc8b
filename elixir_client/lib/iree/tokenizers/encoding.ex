defmodule IREE.Tokenizers.Encoding do
  @moduledoc """
  The result of encoding, as lists with one item for each token.

  `offsets` are bytes of the original text, and `nil` without `track_offsets: true`.
  `special_tokens_mask` also marks special tokens that the text itself holds. Words and overflow
  are not kept: `Tokenizers.Encoding` has those.
  """

  alias Pytok.Call.Footprint
  alias Pytok.Encoding.Assembly
  alias Pytok.Pool.Directory
  alias Pytok.Support.{Binaries, Options}

  defstruct ids: [],
            type_ids: [],
            offsets: nil,
            attention_mask: [],
            special_tokens_mask: [],
            tokens: []

  @type t :: %__MODULE__{
          ids: [non_neg_integer()],
          type_ids: [non_neg_integer()],
          offsets: [Tokenizers.Encoding.span()] | nil,
          attention_mask: [0 | 1],
          special_tokens_mask: [0 | 1],
          tokens: [String.t()]
        }

  @doc """
  The number of tokens, special tokens and padding included.
  """
  @spec get_length(t()) :: non_neg_integer()
  def get_length(%__MODULE__{} = encoding), do: length(encoding.ids)

  @doc "The same as `get_length/1`."
  @spec n_tokens(t()) :: non_neg_integer()
  def n_tokens(encoding), do: get_length(encoding)

  @doc """
  The number of sequences that the type ids tell apart, or 0 if there are no tokens.

  Special tokens don't count. A pair whose texts have the same type id, as RoBERTa's do, gives 1.
  """
  @spec get_n_sequences(t()) :: non_neg_integer()
  def get_n_sequences(%__MODULE__{} = encoding) do
    distinct = for id <- get_sequence_ids(encoding), id != nil, uniq: true, do: id
    max(length(distinct), min(get_length(encoding), 1))
  end

  for {column, meaning} <- [
        ids: "Each token's id, which is what a model takes as its input.",
        type_ids: "Each token's type id, by which a model tells the texts of a pair apart.",
        attention_mask: "1 for each token that a model should attend to, and 0 for padding.",
        special_tokens_mask: "1 for padding and for every special token, and 0 for others."
      ] do
    @doc "#{meaning} It is the field `#{column}`."
    @spec unquote(:"get_#{column}")(t()) :: [non_neg_integer()]
    def unquote(:"get_#{column}")(%__MODULE__{unquote(column) => values}), do: values

    @doc "As `get_#{column}/1`, but as a binary of little-endian unsigned 32-bit numbers."
    @spec unquote(:"get_u32_#{column}")(t()) :: binary()
    def unquote(:"get_u32_#{column}")(%__MODULE__{unquote(column) => values}),
      do: Binaries.detach(for(value <- values, into: <<>>, do: <<value::little-32>>))
  end

  @doc """
  Each token as the vocabulary writes it, with marks such as `##` or `Ġ`.
  """
  @spec get_tokens(t()) :: [String.t()]
  def get_tokens(%__MODULE__{} = encoding), do: encoding.tokens

  @doc """
  `nil` for each token, as this struct keeps no words. `Tokenizers.Encoding.get_word_ids/1` has them.
  """
  @spec get_word_ids(t()) :: [nil]
  def get_word_ids(%__MODULE__{} = encoding), do: Enum.map(encoding.ids, fn _ -> nil end)

  @doc """
  Each token's type id, or `nil` for a special token.

      iex> encoding = %IREE.Tokenizers.Encoding{type_ids: [0, 0, 1], special_tokens_mask: [1, 0, 0]}
      iex> IREE.Tokenizers.Encoding.get_sequence_ids(encoding)
      [nil, 0, 1]
  """
  @spec get_sequence_ids(t()) :: [non_neg_integer() | nil]
  def get_sequence_ids(%__MODULE__{} = encoding),
    do: Enum.zip_with(encoding.type_ids, encoding.special_tokens_mask, &if(&2 == 0, do: &1))

  @doc """
  The `{start, stop}` bytes of its input that each token covers, `stop` excluded.

  It is `[]` unless the text was encoded with `track_offsets: true`.
  """
  @spec get_offsets(t()) :: [Tokenizers.Encoding.span()]
  def get_offsets(%__MODULE__{} = encoding), do: encoding.offsets || []

  @doc """
  Always `[]`, as truncation drops the rest here. `Tokenizers.Encoding.get_overflowing/1` keeps it.
  """
  @spec get_overflowing(t()) :: []
  def get_overflowing(%__MODULE__{}), do: []

  @doc """
  Gives every token the type id `id`, which is also what `get_sequence_ids/1` reads.

      iex> IREE.Tokenizers.Encoding.set_sequence_id(%IREE.Tokenizers.Encoding{ids: [7, 8]}, 1).type_ids
      [1, 1]
  """
  @spec set_sequence_id(t(), non_neg_integer()) :: t()
  def set_sequence_id(%__MODULE__{} = encoding, id) when is_integer(id) and id >= 0,
    do: %{encoding | type_ids: Enum.map(encoding.ids, fn _ -> id end)}

  @doc """
  Pads to at least `target_length`, with the options of `Tokenizers.Encoding.pad/3`.

  Raises `ArgumentError` for a bad option, or past the default pool's `:max_padded_length`, and
  `Pytok.Error` if the padding is over its `:max_result_bytes`.

      iex> encoding = %IREE.Tokenizers.Encoding{ids: [7], attention_mask: [1]}
      iex> padded = IREE.Tokenizers.Encoding.pad(encoding, 3)
      iex> {padded.ids, padded.attention_mask}
      {[7, 0, 0], [1, 0, 0]}
  """
  @spec pad(t(), non_neg_integer(), keyword()) :: t()
  def pad(%__MODULE__{} = encoding, target_length, opts \\ []) do
    options = Options.read!(opts, Assembly.padding_schema())
    count = max(Assembly.padded_length!(target_length) - get_length(encoding), 0)

    bytes =
      Footprint.columns(count, count * byte_size(options.pad_token), encoding.offsets != nil)

    Footprint.check!(Directory.config(Pytok.Pool).max_result_bytes, bytes, "the padding")

    item = %{ids: options.pad_id, type_ids: options.pad_type_id, tokens: options.pad_token}
    item = Map.merge(item, %{offsets: {0, 0}, attention_mask: 0, special_tokens_mask: 1})

    map_columns(encoding, fn name, values ->
      filler = List.duplicate(item[name], count)
      if options.direction == :left, do: filler ++ values, else: values ++ filler
    end)
  end

  @doc """
  Cuts to at most `max_length` tokens, on the `:right` unless `direction: :left`.

  What is cut off is dropped, so `:stride` has no effect. Raises `ArgumentError` for a bad option.

      iex> IREE.Tokenizers.Encoding.truncate(%IREE.Tokenizers.Encoding{ids: [7, 8, 9]}, 2).ids
      [7, 8]
  """
  @spec truncate(t(), non_neg_integer(), keyword()) :: t()
  def truncate(%__MODULE__{} = encoding, max_length, opts \\ []) when max_length >= 0 do
    options =
      Options.read!(opts, stride: {:count, 0}, direction: {{:in, [:left, :right]}, :right})

    amount = if options.direction == :left, do: -max_length, else: max_length
    map_columns(encoding, fn _name, values -> Enum.take(values, amount) end)
  end

  @doc """
  Applies each `IREE.Tokenizers.Encoding.Transformation` in turn.

  Each step raises as the function of its name does. These two give every encoding the same length:

      iex> alias IREE.Tokenizers.Encoding
      iex> steps = [Encoding.Transformation.truncate(2), Encoding.Transformation.pad(2)]
      iex> for ids <- [[7], [7, 8, 9]], do: Encoding.transform(%Encoding{ids: ids}, steps).ids
      [[7, 0], [7, 8]]
  """
  @spec transform(t(), [IREE.Tokenizers.Encoding.Transformation.t()]) :: t()
  def transform(%__MODULE__{} = encoding, transformations),
    do: Assembly.transform(encoding, transformations, __MODULE__)

  defp map_columns(encoding, fun) do
    for {name, values} when is_list(values) <- Map.from_struct(encoding), reduce: encoding do
      encoding -> %{encoding | name => fun.(name, values)}
    end
  end

  defimpl Inspect do
    def inspect(encoding, opts),
      do:
        Pytok.Support.Inspection.doc(
          encoding,
          [n_tokens: length(encoding.ids), ids: encoding.ids],
          opts
        )
  end
end
