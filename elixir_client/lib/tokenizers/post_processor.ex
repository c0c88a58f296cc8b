defmodule Tokenizers.PostProcessor do
  @moduledoc """
  Post-processors put special tokens around the sequences, and set their type ids.

  Give one to `Tokenizers.Tokenizer.set_post_processor/2`. Encoding with `add_special_tokens:
  false` leaves its tokens out. Constructors raise `ArgumentError` for a bad argument, and
  `ErlangError` for a bad option.
  """

  alias Pytok.Definition.Component
  alias Pytok.Support.Options

  defstruct [:definition]

  @type t :: %__MODULE__{}
  @type token :: {String.t(), non_neg_integer()}

  @token {:pair, :string, :count}

  @doc """
  Lays out one text as `cls A sep`, and a pair as `cls A sep B sep`, as BERT takes them.

  `B` and its `sep` have the type id 1. Each argument is a `{token, id}`, and `sep` comes first.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> bert = Tokenizers.PostProcessor.bert({"[SEP]", 2}, {"[CLS]", 3})
      iex> tokenizer = Tokenizers.Tokenizer.set_post_processor(tokenizer, bert)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, {"a", "b"})
      iex> {Tokenizers.Encoding.get_tokens(encoding), Tokenizers.Encoding.get_type_ids(encoding)}
      {["[CLS]", "a", "[SEP]", "b", "[SEP]"], [0, 0, 0, 1, 1]}
  """
  @spec bert(token(), token()) :: t()
  def bert(sep, cls), do: new("BertProcessing", tokens(sep, cls))

  @doc """
  Lays out one text as `cls A sep`, and a pair as `cls A sep sep B sep`, as RoBERTa takes them.

  All type ids are 0. `sep` and `cls` are each a `{token, id}`.

  ## Options

    * `:trim_offsets` - leaves a token's spaces out of its offsets. Defaults to `true`.
    * `:add_prefix_space` - whether the pre-tokenizer adds a space before the text, which trimming
      has to know. Defaults to `true`.
  """
  @spec roberta(token(), token(), keyword()) :: t()
  def roberta(sep, cls, opts \\ []) do
    options =
      Options.native!(opts, trim_offsets: {:boolean, true}, add_prefix_space: {:boolean, true})

    new("RobertaProcessing", Map.merge(options, tokens(sep, cls)))
  end

  @doc """
  Leaves spaces out of the offsets of byte-level tokens, so that `Ġworld` covers only `world`.

  It adds no tokens.

  ## Options

    * `:trim_offsets` - with `false`, the offsets stay as they are. Defaults to `true`.
  """
  @spec byte_level(keyword()) :: t()
  def byte_level(opts \\ []),
    do: new("ByteLevel", Options.native!(opts, trim_offsets: {:boolean, true}))

  @doc """
  Follows a template, such as `"[CLS] $A [SEP] $B:1 [SEP]:1"`.

  `$A` and `$B` are the sequences, and `:1` sets a type id. `$` is `$A`, and `$1` is `$A:1`.
  Raises `ArgumentError` for a bad template.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> options = [single: "<s> $A", special_tokens: [{"<s>", 2}]]
      iex> template = Tokenizers.PostProcessor.template(options)
      iex> tokenizer = Tokenizers.Tokenizer.set_post_processor(tokenizer, template)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "ab")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["<s>", "a", "b"]

  ## Options

    * `:single` - the template for one text. Defaults to `"$A"`.
    * `:pair` - the template for a pair. Defaults to `"$A $B:1"`.
    * `:special_tokens` - the `{token, id}` of each token that the templates name.
  """
  @spec template(keyword()) :: t()
  def template(opts \\ []) do
    schema = [
      single: {:string, "$A"},
      pair: {:string, "$A $B:1"},
      special_tokens: {{:list, @token}, []}
    ]

    new(
      "TemplateProcessing",
      opts |> Options.native!(schema) |> Pytok.Definition.PostTemplate.fields()
    )
  end

  @doc """
  Runs several post-processors in turn.

  The usual one is `byte_level/1`, to trim the offsets, and then a `template/1`. Raises
  `ArgumentError` for anything but a list of post-processors.
  """
  @spec sequence([t()]) :: t()
  def sequence(post_processors), do: Component.sequence(__MODULE__, :processors, post_processors)

  defp tokens(sep, cls) do
    Map.new([sep: sep, cls: cls], fn {name, token} ->
      {name, token |> Options.check!(@token, "#{name}") |> Tuple.to_list()}
    end)
  end

  defp new(type, fields), do: Component.new(__MODULE__, type, fields)

  defimpl Inspect do
    def inspect(%{definition: %{"type" => type}} = processor, opts) do
      name = type |> String.replace("Processing", "") |> Macro.underscore()
      Pytok.Support.Inspection.doc(processor, [post_processor_type: name], opts)
    end
  end
end
