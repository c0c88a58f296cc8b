defmodule Tokenizers.PreTokenizer do
  @moduledoc """
  Pre-tokenizers split text into the words that the model then works on.

      iex> pre_tokenizer = Tokenizers.PreTokenizer.whitespace()
      iex> Tokenizers.PreTokenizer.pre_tokenize(pre_tokenizer, "Hi you!")
      {:ok, [{"Hi", {0, 2}}, {"you", {3, 6}}, {"!", {6, 7}}]}

  No token crosses from one word to the next. Give one to
  `Tokenizers.Tokenizer.set_pre_tokenizer/2`. Constructors raise `ArgumentError` for a bad
  argument, and `ErlangError` for a bad option.
  """

  alias Pytok.Definition.Component
  alias Pytok.Support.Options

  defstruct [:definition]

  @type t :: %__MODULE__{}

  @typedoc "What becomes of a delimiter: it is dropped, stands alone, or joins a neighbour."
  @type split_delimiter_behaviour ::
          :removed | :isolated | :merged_with_previous | :merged_with_next | :contiguous

  @behaviours [:removed, :isolated, :merged_with_previous, :merged_with_next, :contiguous]

  @doc """
  Runs the pre-tokenizer alone, and gives each word with its `{start, stop}` in the text.

  These spans count code points, not bytes. Text that is not UTF-8 gives `{:error, message}`.
  """
  @spec pre_tokenize(t(), String.t()) ::
          {:ok, [{String.t(), Tokenizers.Encoding.span()}]} | {:error, Pytok.Error.reason()}
  def pre_tokenize(%__MODULE__{} = pre_tokenizer, text) when is_binary(text) do
    with {:ok, words} <- Component.run(pre_tokenizer, :pre_tokenize, {:bin, text}),
         do: {:ok, for([word, [start, stop]] <- words, do: {word, {start, stop}})}
  end

  @doc """
  GPT-2's pre-tokenizer, which writes each byte as a character of `byte_level_alphabet/0`.

  A vocabulary with those 256 characters can encode any text. Pair it with
  `Tokenizers.Decoder.byte_level/0`.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.byte_level(), "Hi you")
      {:ok, [{"ĠHi", {0, 2}}, {"Ġyou", {2, 6}}]}

  ## Options

    * `:add_prefix_space` - treats the first word as if a space came before it. Defaults to `true`.
    * `:use_regex` - splits with GPT-2's pattern. Defaults to `true`.
  """
  @spec byte_level(keyword()) :: t()
  def byte_level(opts \\ []) do
    options =
      Options.native!(opts, add_prefix_space: {:boolean, true}, use_regex: {:boolean, true})

    new("ByteLevel", options)
  end

  @doc """
  The 256 characters that stand for bytes, as code points.

  As a trainer's `:initial_alphabet`, they let the trained model encode any text.
  """
  @spec byte_level_alphabet() :: charlist()
  def byte_level_alphabet, do: Enum.concat([0x21..0x7E, 0xA1..0xAC, 0xAE..0x143])

  @doc """
  Splits at whitespace, which it drops, and between word characters and all others.

  Word characters are letters, digits and `_`. To split only at whitespace, use `whitespace_split/0`.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.whitespace(), "Hi you?!")
      {:ok, [{"Hi", {0, 2}}, {"you", {3, 6}}, {"?!", {6, 8}}]}
  """
  @spec whitespace() :: t()
  def whitespace, do: new("Whitespace", [])

  @doc """
  Splits at whitespace, which it drops. Punctuation stays with its word.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.whitespace_split(), "Hi you?!")
      {:ok, [{"Hi", {0, 2}}, {"you?!", {3, 8}}]}
  """
  @spec whitespace_split() :: t()
  def whitespace_split, do: new("WhitespaceSplit", [])

  @doc """
  BERT's pre-tokenizer, which drops whitespace and makes each punctuation character a word.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.bert_pre_tokenizer(), "you?!")
      {:ok, [{"you", {0, 3}}, {"?", {3, 4}}, {"!", {4, 5}}]}
  """
  @spec bert_pre_tokenizer() :: t()
  def bert_pre_tokenizer, do: new("BertPreTokenizer", [])

  @doc """
  Writes each space as a marker, and starts a word at each marker, as SentencePiece does.

  The spaces stay in the tokens, so `Tokenizers.Decoder.metaspace/1` can restore them.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.metaspace(), "Hi you")
      {:ok, [{"▁Hi", {0, 2}}, {"▁you", {2, 6}}]}

  ## Options

    * `:replacement` - the marker, as a code point. Defaults to `?▁`.
    * `:prepend_scheme` - where a marker is put before text that doesn't start with one. `:always`
      (default) is at the start and after each added token, `:first` only at the start, and `:never`
      nowhere.
  """
  @spec metaspace(keyword()) :: t()
  def metaspace(opts \\ []), do: Component.metaspace(__MODULE__, opts)

  @doc """
  Splits at each occurrence of a code point, and drops it.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.char_delimiter_split(?,), "a,b")
      {:ok, [{"a", {0, 1}}, {"b", {2, 3}}]}
  """
  @spec char_delimiter_split(char()) :: t()
  def char_delimiter_split(delimiter),
    do: new("CharDelimiterSplit", delimiter: Component.char!(delimiter))

  @doc """
  Splits at a string. With `invert: true`, everything else is the delimiter.

  `:invert` defaults to `false`. Splitting `"a--b"` at `"-"` gives, for each `behavior`:

    * `:removed` - `a`, `b`
    * `:isolated` - `a`, `-`, `-`, `b`
    * `:merged_with_previous` - `a-`, `-`, `b`
    * `:merged_with_next` - `a`, `-`, `-b`
    * `:contiguous` - `a`, `--`, `b`
  """
  @spec split(String.t(), split_delimiter_behaviour(), keyword()) :: t()
  def split(pattern, behavior, opts \\ []), do: splitting("String", pattern, behavior, opts)

  @doc """
  As `split/3`, with an Oniguruma pattern, given as a string. Raises `ArgumentError` for a bad one.

  With `invert: true` and `:removed`, the pattern describes the words to keep:

      iex> letters = Tokenizers.PreTokenizer.split_regex("[a-z]+", :removed, invert: true)
      iex> Tokenizers.PreTokenizer.pre_tokenize(letters, "ab12c")
      {:ok, [{"ab", {0, 2}}, {"c", {4, 5}}]}
  """
  @spec split_regex(String.t(), split_delimiter_behaviour(), keyword()) :: t()
  def split_regex(pattern, behavior, opts \\ []),
    do: "Regex" |> splitting(pattern, behavior, opts) |> Component.check!(:pre_tokenizer)

  @doc """
  Splits at each punctuation character. `behavior` says what becomes of it, as in `split/3`.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.punctuation(:isolated), "a b!")
      {:ok, [{"a b", {0, 3}}, {"!", {3, 4}}]}
  """
  @spec punctuation(split_delimiter_behaviour()) :: t()
  def punctuation(behavior), do: new("Punctuation", behavior: behavior!(behavior))

  @doc """
  Runs several pre-tokenizers in turn. Each splits the words of the one before.

      iex> alias Tokenizers.PreTokenizer
      iex> both = PreTokenizer.sequence([PreTokenizer.whitespace_split(), PreTokenizer.digits()])
      iex> PreTokenizer.pre_tokenize(both, "a b1")
      {:ok, [{"a", {0, 1}}, {"b", {2, 3}}, {"1", {3, 4}}]}
  """
  @spec sequence([t()]) :: t()
  def sequence(pre_tokenizers), do: Component.sequence(__MODULE__, :pretokenizers, pre_tokenizers)

  @doc """
  Splits numbers off. With `individual_digits: true` (default `false`), each digit is a word.

      iex> Tokenizers.PreTokenizer.pre_tokenize(Tokenizers.PreTokenizer.digits(), "a12")
      {:ok, [{"a", {0, 1}}, {"12", {1, 3}}]}
  """
  @spec digits(keyword()) :: t()
  def digits(opts \\ []),
    do: new("Digits", Options.native!(opts, individual_digits: {:boolean, false}))

  defp splitting(kind, pattern, behavior, opts) do
    %{invert: invert} = Options.native!(opts, invert: {:boolean, false})

    new("Split",
      pattern: %{kind => Component.string!(pattern)},
      behavior: behavior!(behavior),
      invert: invert
    )
  end

  defp behavior!(atom),
    do: atom |> Options.check!({:in, @behaviours}, "the behaviour") |> Component.variant()

  defp new(type, fields), do: Component.new(__MODULE__, type, fields)

  defimpl Inspect do
    def inspect(%{definition: %{"type" => type}} = pre_tokenizer, opts) do
      name = if type == "CharDelimiterSplit", do: "Delimiter", else: type
      Pytok.Support.Inspection.doc(pre_tokenizer, [pre_tokenizer_type: name], opts)
    end
  end
end
