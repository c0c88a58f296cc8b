defmodule Tokenizers.Decoder do
  @moduledoc """
  Decoders turn tokens back into text.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.word_piece(), ["un", "##do", "it"])
      {:ok, "undo it"}

  Give one to `Tokenizers.Tokenizer.set_decoder/2`. Constructors raise `ArgumentError` for a bad
  argument, and `ErlangError` for a bad option.
  """

  alias Pytok.Definition.Component
  alias Pytok.Support.Options

  defstruct [:definition]

  @type t :: %__MODULE__{}

  @doc """
  Runs the decoder alone, on the default pool, and gives the text.

  It takes tokens as the vocabulary writes them. For ids, use `Tokenizers.Tokenizer.decode/3`. A
  token that is not UTF-8 gives `{:error, message}`.
  """
  @spec decode(t(), [String.t()]) :: {:ok, String.t()} | {:error, Pytok.Error.reason()}
  def decode(%__MODULE__{} = decoder, tokens),
    do: Component.run(decoder, :decode_tokens, Enum.map(tokens, &{:bin, &1}))

  @doc """
  Joins the tokens of a BPE model that marks the end of each word with a suffix.

  Each suffix becomes a space, except that of the last token, which is dropped.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.bpe(), ["un", "do</w>", "it</w>"])
      {:ok, "undo it"}

  ## Options

    * `:suffix` - the model's `:end_of_word_suffix`. Defaults to `"</w>"`.
  """
  @spec bpe(keyword()) :: t()
  def bpe(opts \\ []), do: new("BPEDecoder", Options.native!(opts, suffix: {:string, "</w>"}))

  @doc """
  Turns tokens such as `<0x61>` into their bytes.

  A run of bytes that is not UTF-8 gives U+FFFD for each byte.

      iex> decoder = Tokenizers.Decoder.byte_fallback()
      iex> Tokenizers.Decoder.decode(decoder, ["caf", "<0xC3>", "<0xA9>"])
      {:ok, "café"}
  """
  @spec byte_fallback() :: t()
  def byte_fallback, do: new("ByteFallback", [])

  @doc """
  Turns the characters that `Tokenizers.PreTokenizer.byte_level/1` wrote back into bytes.

  Bytes that are not UTF-8, as when the tokens end inside a character, become U+FFFD.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.byte_level(), ["Hi", "Ġyou"])
      {:ok, "Hi you"}
  """
  @spec byte_level() :: t()
  def byte_level, do: new("ByteLevel", [])

  @doc """
  Decodes the output of a CTC speech model, which gives one token for each frame of sound.

  Equal neighbours become one token, and then padding is dropped. So only padding between them keeps
  a double letter.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.ctc(), ~w(t t o <pad> o | | b e))
      {:ok, "too be"}

  ## Options

    * `:pad_token` - the token for "no new sound". Defaults to `"<pad>"`.
    * `:word_delimiter_token` - the token between words. Defaults to `"|"`.
    * `:cleanup` - makes delimiters spaces, and tidies as `word_piece/1`. Defaults to `true`.
  """
  @spec ctc(keyword()) :: t()
  def ctc(opts \\ []) do
    schema = [
      pad_token: {:string, "<pad>"},
      word_delimiter_token: {:string, "|"},
      cleanup: {:boolean, true}
    ]

    new("CTC", Options.native!(opts, schema))
  end

  @doc """
  Joins all tokens into one, so that the next decoder of a `sequence/1` sees the whole text.

  Here only the space at the text's start is stripped, and not that of each token:

      iex> alias Tokenizers.Decoder
      iex> Decoder.decode(Decoder.sequence([Decoder.fuse(), Decoder.strip(0x20, 1, 0)]), [" a", " b"])
      {:ok, "a b"}
  """
  @spec fuse() :: t()
  def fuse, do: new("Fuse", [])

  @doc """
  Turns the marker of `Tokenizers.PreTokenizer.metaspace/1` back into spaces.

  Give it the same `:replacement` and `:prepend_scheme` as the pre-tokenizer. Unless the scheme is
  `:never`, the first token's marker is dropped, as the pre-tokenizer added it.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.metaspace(), ["▁Hi", "▁you"])
      {:ok, "Hi you"}
  """
  @spec metaspace(keyword()) :: t()
  def metaspace(opts \\ []), do: Component.metaspace(__MODULE__, opts)

  @doc """
  Replaces the string `pattern` with `content` in each token.

  The pattern is literal, and a match can't span two tokens unless `fuse/0` comes first.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.replace("_", " "), ["Hi", "_you"])
      {:ok, "Hi you"}
  """
  @spec replace(String.t(), String.t()) :: t()
  def replace(pattern, content),
    do:
      new("Replace",
        pattern: %{"String" => Component.string!(pattern)},
        content: Component.string!(content)
      )

  @doc """
  Runs several decoders in turn. Each gets the tokens that the one before gives.

  Raises `ArgumentError` for anything but a list of decoders.

      iex> alias Tokenizers.Decoder
      iex> decoder = Decoder.sequence([Decoder.replace("▁", " "), Decoder.byte_fallback()])
      iex> Decoder.decode(decoder, ["a", "▁b", "<0x21>"])
      {:ok, "a b!"}
  """
  @spec sequence([t()]) :: t()
  def sequence(decoders), do: Component.sequence(__MODULE__, :decoders, decoders)

  @doc """
  Strips the code point `content` from each token: at most `left` from its start, and `right` from its end.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.strip(?_, 1, 0), ["__a_", "_b"])
      {:ok, "_a_b"}
  """
  @spec strip(char(), non_neg_integer(), non_neg_integer()) :: t()
  def strip(content, left, right) do
    Options.check!({left, right}, {:pair, :count, :count}, "left and right")
    new("Strip", content: Component.char!(content), start: left, stop: right)
  end

  @doc """
  Joins a WordPiece model's tokens with spaces, but with none before a piece that continues a word.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.word_piece(), ["un", "##do", "!"])
      {:ok, "undo!"}

  ## Options

    * `:prefix` - what marks a piece that continues a word. Defaults to `"##"`.
    * `:cleanup` - removes spaces before punctuation and English contractions. Defaults to `true`.
  """
  @spec word_piece(keyword()) :: t()
  def word_piece(opts \\ []),
    do:
      new("WordPiece", Options.native!(opts, prefix: {:string, "##"}, cleanup: {:boolean, true}))

  defp new(type, fields), do: Component.new(__MODULE__, type, fields)

  defimpl Inspect do
    def inspect(%{definition: %{"type" => type} = definition} = decoder, opts) do
      fields = Map.drop(definition, ["type", "decoders"])

      Pytok.Support.Inspection.doc(
        decoder,
        [{:decoder_type, String.replace(type, "Decoder", "")} | Enum.sort(fields)],
        opts
      )
    end
  end
end
