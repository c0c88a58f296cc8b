defmodule Tokenizers.Normalizer do
  @moduledoc """
  Normalizers rewrite text before it is split. Offsets still point into the original.

      iex> normalizer = Tokenizers.Normalizer.bert_normalizer()
      iex> Tokenizers.Normalizer.normalize(normalizer, "Héllo")
      {:ok, "hello"}

  Give one to `Tokenizers.Tokenizer.set_normalizer/2`. Constructors raise `ArgumentError` for a bad
  argument, and `ErlangError` for a bad option.
  """

  alias Pytok.Call.Result
  alias Pytok.Definition.Component
  alias Pytok.Support.Options

  defstruct [:definition]

  @type t :: %__MODULE__{}

  @doc """
  Runs the normalizer alone, on the default pool, and gives the text that a pre-tokenizer would get.

  Text that is not UTF-8 gives `{:error, message}`.
  """
  @spec normalize(t(), String.t()) :: {:ok, String.t()} | {:error, Pytok.Error.reason()}
  def normalize(%__MODULE__{} = normalizer, text) when is_binary(text),
    do: Component.run(normalizer, :normalize, {:bin, text})

  @doc """
  BERT's normalizer, which by default cleans the text, lowercases it and strips its accents.

      iex> cased = Tokenizers.Normalizer.bert_normalizer(lowercase: false)
      iex> Tokenizers.Normalizer.normalize(cased, "Café中")
      {:ok, "Café 中 "}

  ## Options

    * `:clean_text` - drops control characters and makes all whitespace a space. Defaults to `true`.
    * `:handle_chinese_chars` - puts spaces around each Chinese character. Defaults to `true`.
    * `:lowercase` - turn it off for a cased model. Defaults to `true`.
    * `:strip_accents` - defaults to the value of `:lowercase`.
  """
  @spec bert_normalizer(keyword()) :: t()
  def bert_normalizer(opts \\ []) do
    on =
      for name <- [:clean_text, :handle_chinese_chars, :lowercase], do: {name, {:boolean, true}}

    new("BertNormalizer", Options.native!(opts, [strip_accents: {:boolean, nil}] ++ on))
  end

  @doc """
  Removes whitespace from the ends of the text.

      iex> Tokenizers.Normalizer.normalize(Tokenizers.Normalizer.strip(right: false), " a ")
      {:ok, "a "}

  ## Options

    * `:left`, `:right` - whether to strip that end. Both default to `true`.
  """
  @spec strip(keyword()) :: t()
  def strip(opts \\ []) do
    options = Options.native!(opts, left: {:boolean, true}, right: {:boolean, true})
    new("Strip", strip_left: options.left, strip_right: options.right)
  end

  for {name, type, doc} <- [
        {:nfc, "NFC", "Unicode's NFC, which joins a letter and its accents into one character."},
        {:nfd, "NFD", "Unicode's NFD, which splits a character into its letter and its accents."},
        {:nfkc, "NFKC", "As `nfc/0`, and it also makes variants plain: `ﬁ` is `fi`, `²` is `2`."},
        {:nfkd, "NFKD", "As `nfd/0`, and it also makes variants plain: `ﬁ` is `fi`, `²` is `2`."},
        {:strip_accents, "StripAccents",
         "Removes combining marks. Put `nfd/0` before it, as `é` may else be one character."},
        {:lowercase, "Lowercase", "Lowercases each character on its own, in any script."},
        {:nmt, "Nmt",
         "Drops most control characters, and makes tabs, line breaks and some invisible " <>
           "characters spaces, as SentencePiece does."},
        {:byte_level, "ByteLevel",
         "Writes each byte as a character of `byte_level_alphabet/0`. Unlike " <>
           "`Tokenizers.PreTokenizer.byte_level/1`, it doesn't split the text."}
      ] do
    @doc doc
    @spec unquote(name)() :: t()
    def unquote(name)(), do: new(unquote(type), [])
  end

  @doc """
  Runs several normalizers in turn.

      iex> alias Tokenizers.Normalizer
      iex> normalizer = Normalizer.sequence([Normalizer.nfd(), Normalizer.strip_accents()])
      iex> Normalizer.normalize(normalizer, "Café")
      {:ok, "Cafe"}
  """
  @spec sequence([t()]) :: t()
  def sequence(normalizers), do: Component.sequence(__MODULE__, :normalizers, normalizers)

  @doc """
  Applies a SentencePiece character map, given as a binary or a list of bytes.

  The map is the `precompiled_charsmap` of a `.model` file. A malformed one gives `{:error, message}`.
  """
  @spec precompiled(iodata()) :: {:ok, t()} | {:error, Pytok.Error.reason()}
  def precompiled(data) do
    "Precompiled"
    |> new(precompiled_charsmap: data |> IO.iodata_to_binary() |> Base.encode64())
    |> Component.check(:normalizer)
    |> Result.plain()
  end

  @doc """
  Replaces each occurrence of the string `search` with `content`. For a pattern, use `replace_regex/2`.

      iex> Tokenizers.Normalizer.normalize(Tokenizers.Normalizer.replace(" ", "▁"), "a b")
      {:ok, "a▁b"}
  """
  @spec replace(String.t(), String.t()) :: t()
  def replace(search, content), do: replacing("String", search, content)

  @doc """
  Replaces each match of an Oniguruma pattern. Raises `ArgumentError` for a bad one.

  `content` is literal, so it can't refer to the pattern's groups.

      iex> normalizer = Tokenizers.Normalizer.replace_regex("[0-9]+", "0")
      iex> Tokenizers.Normalizer.normalize(normalizer, "room 237")
      {:ok, "room 0"}
  """
  @spec replace_regex(String.t(), String.t()) :: t()
  def replace_regex(pattern, content),
    do: "Regex" |> replacing(pattern, content) |> Component.check!(:normalizer)

  @doc """
  Puts `prefix` before text that is not empty.

  Special tokens split a text before it is normalized, so the text after each of them gets the prefix too.

      iex> Tokenizers.Normalizer.normalize(Tokenizers.Normalizer.prepend("▁"), "Hi")
      {:ok, "▁Hi"}
  """
  @spec prepend(String.t()) :: t()
  def prepend(prefix), do: new("Prepend", prepend: Component.string!(prefix))

  @doc """
  The 256 characters that stand for bytes, as strings.

  As a trainer's `:initial_alphabet`, they let the trained model encode any text.
  """
  @spec byte_level_alphabet() :: [String.t()]
  def byte_level_alphabet,
    do: for(char <- Tokenizers.PreTokenizer.byte_level_alphabet(), do: <<char::utf8>>)

  defp replacing(kind, pattern, content),
    do:
      new("Replace",
        pattern: %{kind => Component.string!(pattern)},
        content: Component.string!(content)
      )

  defp new(type, fields), do: Component.new(__MODULE__, type, fields)

  defimpl Inspect do
    def inspect(%{definition: %{"type" => type}} = normalizer, opts) do
      name = if type == "Strip", do: "StripNormalizer", else: type
      Pytok.Support.Inspection.doc(normalizer, [normalizer_type: name], opts)
    end
  end
end
