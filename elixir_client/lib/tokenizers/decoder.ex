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
  Runs the decoder alone on tokens, not ids. A token that is not UTF-8 gives `{:error, message}`.
  """
  @spec decode(t(), [String.t()]) :: {:ok, String.t()} | {:error, Pytok.Error.reason()}
  def decode(%__MODULE__{} = decoder, tokens),
    do: Component.run(decoder, :decode_tokens, Enum.map(tokens, &{:bin, &1}))

  @doc "Turns the `:suffix` that ends words, by default `\"</w>\"`, into spaces."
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
  Undoes `Tokenizers.PreTokenizer.byte_level/1`.

      iex> Tokenizers.Decoder.decode(Tokenizers.Decoder.byte_level(), ["Hi", "Ġyou"])
      {:ok, "Hi you"}
  """
  @spec byte_level() :: t()
  def byte_level, do: new("ByteLevel", [])

  @doc """
  For speech models: drops repeats and padding.

  ## Options

    * `:pad_token` - defaults to `"<pad>"`.
    * `:word_delimiter_token` - defaults to `"|"`.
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
  """
  @spec fuse() :: t()
  def fuse, do: new("Fuse", [])

  @doc "Undoes `Tokenizers.PreTokenizer.metaspace/1`, and takes the same options."
  @spec metaspace(keyword()) :: t()
  def metaspace(opts \\ []), do: Component.metaspace(__MODULE__, opts)

  @doc "Replaces the string `pattern` with `content` in each token."
  @spec replace(String.t(), String.t()) :: t()
  def replace(pattern, content),
    do:
      new("Replace",
        pattern: %{"String" => Component.string!(pattern)},
        content: Component.string!(content)
      )

  @doc "Runs several decoders in turn."
  @spec sequence([t()]) :: t()
  def sequence(decoders), do: Component.sequence(__MODULE__, :decoders, decoders)

  @doc "Takes up to `left` and `right` of the code point `content` off the ends of each token."
  @spec strip(char(), non_neg_integer(), non_neg_integer()) :: t()
  def strip(content, left, right) do
    Options.check!({left, right}, {:pair, :count, :count}, "left and right")
    new("Strip", content: Component.char!(content), start: left, stop: right)
  end

  @doc """
  Joins word pieces.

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
