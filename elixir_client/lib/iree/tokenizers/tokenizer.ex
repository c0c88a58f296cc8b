defmodule IREE.Tokenizers.Tokenizer do
  @moduledoc """
  Loading and using tokenizers. Like a `Tokenizers.Tokenizer`, each is a plain value.

  An error's kind is `:invalid_argument`, `:not_found`, `:permission_denied`,
  `:resource_exhausted` (a limit), `:unavailable`, `:internal`, `:timeout`, `:overloaded` or
  `:worker_crashed`.

  A bad option raises `ArgumentError`, and `:timeout` overrides the pool's deadline. Functions
  that return a bare value raise `Pytok.Error` if no worker can answer.
  """

  alias IREE.Tokenizers.{Encoding, HTTPClient, Model}
  alias Pytok.Call.{Batch, Client, Footprint, Result, TextOptions}
  alias Pytok.Definition.{Lookup, Parts, Value}
  alias Pytok.Encoding.Assembly
  alias Pytok.Load.{Loader, Tiktoken}
  alias Pytok.Pool.Directory
  alias Pytok.Support.Options
  alias Tokenizers.Encoding, as: Packed
  alias Tokenizers.Tokenizer, as: Engine

  defstruct [:resource, :model, :special_ids]

  @type t :: %__MODULE__{}
  @type load_format :: :huggingface_json | :tiktoken | :sentencepiece_model
  @type encode_input :: Engine.encode_input()
  @type result(value) :: {:ok, value} | {:error, {atom(), String.t()}}

  # Diffusion models keep their tokenizers in these.
  @subfolders ["", "tokenizer", "tokenizer_2", "text_encoder"]

  @encode_schema TextOptions.schema() ++
                   [
                     track_offsets: {:boolean, false},
                     encoding_transformations: {{:list, :any}, []}
                   ]

  @doc """
  Loads a file's contents, with the options of `from_file/2`.

  The contents tell the format. Malformed ones are `:invalid_argument`.

      iex> json = ~s({"model": {"type": "WordLevel", "vocab": {"<unk>": 0, "hi": 1}}})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.from_buffer(json)
      iex> IREE.Tokenizers.Tokenizer.model_type(tokenizer)
      "WordLevel"
  """
  @spec from_buffer(binary(), keyword()) :: result(t())
  def from_buffer(buffer, opts \\ []) do
    if is_binary(buffer),
      do: buffer |> Loader.from_buffer(Options.read!(opts, Loader.schema())) |> wrap(),
      else: invalid("expected a binary tokenizer buffer")
  end

  @doc """
  Loads a tokenizer.json, tiktoken ranks or a SentencePiece model, which it tells by their content.

  It takes `:format`, `:tiktoken_encoding`, `:tiktoken_pattern`,
  `:tiktoken_special_tokens`, `:pool` and `:timeout`, as `Tokenizers.Tokenizer.from_file/2` does.

  A file that can't be read is `:not_found`, a malformed one `:invalid_argument`, and one over the
  pool's `:max_file_bytes` `:resource_exhausted`.
  """
  @spec from_file(String.t(), keyword()) :: result(t())
  def from_file(path, opts \\ []) do
    if is_binary(path),
      do: path |> Loader.from_file(Options.read!(opts, Loader.schema())) |> wrap(),
      else: invalid("expected a file path")
  end

  @doc """
  Downloads a tokenizer, as `Tokenizers.Tokenizer.from_pretrained/2` does.

  Without a `:subfolder`, it also looks in `tokenizer`, `tokenizer_2` and `text_encoder`, where
  diffusion models keep their tokenizers. With `format: :tiktoken`,
  the name of an OpenAI model or encoding is fetched from OpenAI, and checked against its hash.

  A missing file, revision or repository is `:not_found`, with a message that tells which. A gated
  repository or a refused token is `:permission_denied`, and a file over `:max_file_bytes`
  `:resource_exhausted`. With no cached copy, no network is `:internal` and a slow one `:timeout`.
  `:cache_dir` defaults to `iree_tokenizers` in the user's cache folder.
  """
  @spec from_pretrained(String.t(), keyword()) :: result(t())
  def from_pretrained(repo_id, opts \\ []) do
    options = Options.read!(opts, Loader.hub_schema("iree_tokenizers", HTTPClient))

    if is_binary(repo_id),
      do: repo_id |> Loader.from_pretrained(options, @subfolders) |> wrap(),
      else: invalid("expected a Hugging Face repo id")
  end

  @doc """
  The names of OpenAI's encodings.

  `:tiktoken_encoding` takes these, and those that `Tokenizers.Tokenizer.from_file/2` lists.
  """
  @spec supported_tiktoken_encodings() :: [String.t()]
  def supported_tiktoken_encodings, do: Tiktoken.openai_encodings()

  @doc """
  The name of the tiktoken encoding that an OpenAI model uses, or `nil` for an unknown model.

  It knows families of names, so dated and fine-tuned models count too. It makes no request.

      iex> IREE.Tokenizers.Tokenizer.tiktoken_encoding_for_model("gpt-4o")
      "o200k_base"
  """
  @spec tiktoken_encoding_for_model(term()) :: String.t() | nil
  def tiktoken_encoding_for_model(model), do: if(is_binary(model), do: Tiktoken.infer(model))

  @doc """
  Makes a tokenizer from a model.

  WordPiece gets a Whitespace pre-tokenizer and its decoder, and Unigram gets Metaspace as both.

  A malformed model is `:invalid_argument`, and another type of model is `:unimplemented`.
  """
  @spec init(Model.t()) :: result(t())
  def init(%Model{type: type, spec: spec} = model) when type in ~w(BPE WordPiece Unigram) do
    spec = if spec["vocab"] == [], do: Map.delete(spec, "unk_id"), else: spec
    document = Map.put(stages(type, spec), :model, Map.put(spec, "type", type))

    Pytok.Pool
    |> Client.call(:build, [document])
    |> Result.map(&Value.from_wire(&1, Pytok.Pool))
    |> wrap(model)
  end

  def init(%Model{type: type}),
    do: {:error, {:unimplemented, "unsupported model type #{inspect(type)}"}}

  def init(_other), do: invalid("expected a model")

  defp stages("BPE", _spec), do: %{}

  defp stages("WordPiece", spec) do
    decoder = %{type: "WordPiece", prefix: spec["continuing_subword_prefix"], cleanup: false}
    %{pre_tokenizer: %{type: "Whitespace"}, decoder: decoder}
  end

  defp stages("Unigram", _spec),
    do: Map.new([:pre_tokenizer, :decoder], &{&1, %{type: "Metaspace", replacement: "▁"}})

  defp wrap(loaded, model \\ nil) do
    loaded
    |> Result.map(fn engine ->
      tokens = Parts.unpack(engine.parts.added_tokens)
      special = for %{"special" => true, "id" => id} <- tokens, do: id
      engine = match_control_pieces(engine, tokens)

      %__MODULE__{resource: engine, model: model, special_ids: MapSet.new(special)}
    end)
    |> Result.iree()
  end

  # SentencePiece never matches a control piece such as </s> in text, but iree_tokenizers does. The
  # engine skips an added token whose "sentencepiece" field is empty, so that field is removed.
  defp match_control_pieces(engine, tokens) do
    matching =
      Enum.map(tokens, fn
        %{"sentencepiece" => ""} = token -> Map.delete(token, "sentencepiece")
        token -> token
      end)

    if matching == tokens,
      do: engine,
      else: Value.put_part(engine, :added_tokens, Parts.pack(matching))
  end

  @doc """
  Encodes a string, or a pair of them.

  Input that is not UTF-8 text is `:invalid_argument`, and input over the pool's `:max_text_bytes`
  or a result over its `:max_result_bytes` is `:resource_exhausted`.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = IREE.Tokenizers.Tokenizer.encode(tokenizer, "a b", track_offsets: true)
      iex> {encoding.ids, encoding.offsets}
      {[1, 2], [{0, 1}, {2, 3}]}

  ## Options

    * `:add_special_tokens` - defaults to `true`.
    * `:special_tokens` - as in `Tokenizers.Tokenizer.encode/3`.
    * `:track_offsets` - defaults to `false`.
    * `:encoding_transformations` - a list of `IREE.Tokenizers.Encoding.Transformation`s to apply.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.
  """
  @spec encode(t(), encode_input(), keyword()) :: result(Encoding.t())
  def encode(tokenizer, input, opts \\ []),
    do: with({:ok, [encoding]} <- encode_batch(tokenizer, [input], opts), do: {:ok, encoding})

  @doc """
  Encodes many inputs, with the options of `encode/3`.

  The encodings are in the order of the inputs. One bad input fails the whole call, and the pool's
  `:max_text_bytes` bounds all the inputs together.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> {:ok, encodings} = IREE.Tokenizers.Tokenizer.encode_batch(tokenizer, ["a b", "b"])
      iex> Enum.map(encodings, & &1.ids)
      [[1, 2], [2]]
  """
  @spec encode_batch(t(), [encode_input()], keyword()) :: result([Encoding.t()])
  def encode_batch(%__MODULE__{} = tokenizer, inputs, opts \\ []) do
    options = Options.read!(opts, @encode_schema)

    with {:ok, batch} <- Assembly.encode(tokenizer.resource, inputs, options),
         :ok <- check_lists(batch, tokenizer.resource.pool, options) do
      {:ok, Enum.map(batch, &unpack(&1, tokenizer.special_ids, options))}
    end
    |> Result.iree()
  end

  defp check_lists(batch, pool, %{encoding_transformations: steps} = options) do
    target = Assembly.longest_pad(steps)

    pad_sizes =
      for {:pad, {_length, opts}} <- steps,
          do: byte_size(Options.read!(opts, Assembly.padding_schema()).pad_token)

    pad_size = Enum.max([0 | pad_sizes])

    bytes =
      for packed <- batch, reduce: Footprint.encodings(length(batch), 0, 0) do
        bytes ->
          added = max(target - packed.length, 0)
          text_size = Assembly.text_size(packed) + added * pad_size
          bytes + Footprint.columns(packed.length + added, text_size, options.track_offsets)
      end

    Footprint.check(Directory.config(pool).max_result_bytes, bytes, "the encodings' lists")
  end

  defp unpack(packed, special_ids, options) do
    ids = Packed.get_ids(packed)

    mask =
      Enum.zip_with(
        ids,
        Packed.get_special_tokens_mask(packed),
        &if(MapSet.member?(special_ids, &1), do: 1, else: &2)
      )

    %Encoding{
      ids: ids,
      type_ids: Packed.get_type_ids(packed),
      offsets: if(options.track_offsets, do: Packed.get_offsets(packed)),
      attention_mask: Packed.get_attention_mask(packed),
      special_tokens_mask: mask,
      tokens: Packed.get_tokens(packed)
    }
    |> Encoding.transform(options.encoding_transformations)
  end

  @doc """
  Turns ids into text. It takes `:skip_special_tokens`, by default `true`, and `:timeout`.

  Ids that have no token are left out. Anything but a list of unsigned 32-bit integers is
  `:invalid_argument`.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> IREE.Tokenizers.Tokenizer.decode(tokenizer, [1, 2])
      {:ok, "a b"}
  """
  @spec decode(t(), [non_neg_integer()], keyword()) :: result(String.t())
  def decode(tokenizer, ids, opts \\ []) do
    if is_list(ids),
      do: with({:ok, [text]} <- decode_batch(tokenizer, [ids], opts), do: {:ok, text}),
      else: invalid("expected a list of token ids")
  end

  @doc """
  Decodes many lists of ids, with the options of `decode/3`.

  In place of a list it takes a binary of native-endian unsigned 32-bit ids, as `Pytok.ids/3` gives.
  The texts are in the order of the lists, and one bad list fails the whole call.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> IREE.Tokenizers.Tokenizer.decode_batch(tokenizer, [[1, 2], <<2::native-32>>])
      {:ok, ["a b", "b"]}
  """
  @spec decode_batch(t(), [[non_neg_integer()] | binary()], keyword()) :: result([String.t()])
  def decode_batch(%__MODULE__{resource: engine}, batch, opts \\ []) do
    options = Options.read!(opts, skip_special_tokens: {:boolean, true}, timeout: {:timeout, nil})
    engine |> Batch.decode(batch, options.skip_special_tokens, options.timeout) |> Result.iree()
  end

  @doc """
  The number of tokens, added ones included. It is `get_vocab_size/2` with no options.
  """
  @spec vocab_size(t()) :: non_neg_integer()
  def vocab_size(tokenizer), do: get_vocab_size(tokenizer)

  @doc """
  A map of each token to its id.

  A worker builds the whole map at each call, so for a few tokens use `token_to_id/2`.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> IREE.Tokenizers.Tokenizer.get_vocab(tokenizer)
      %{"[UNK]" => 0, "a" => 1, "b" => 2}

  ## Options

    * `:with_added_tokens` - with `false`, only the model's own tokens count. Defaults to `true`.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.
  """
  @spec get_vocab(t(), keyword()) :: %{String.t() => non_neg_integer()}
  def get_vocab(%__MODULE__{resource: engine}, opts \\ []), do: Engine.get_vocab(engine, opts)

  @doc """
  The number of tokens, without building the vocabulary. It takes the options of `get_vocab/2`.
  """
  @spec get_vocab_size(t(), keyword()) :: non_neg_integer()
  def get_vocab_size(%__MODULE__{resource: engine}, opts \\ []),
    do: Engine.get_vocab_size(engine, opts)

  @doc """
  The tokenizer's model, as plain data.

  For a tokenizer from `init/1`, it is the model that was given. For one from a file, a worker reads
  out the whole vocabulary, and `init/1` accepts the result unless it is a WordLevel model.
  """
  @spec get_model(t()) :: Model.t()
  def get_model(%__MODULE__{model: %Model{} = model}), do: model

  def get_model(%__MODULE__{resource: engine} = tokenizer) do
    spec = Value.call!(engine, :model_definition, [])

    %Model{
      type: model_type(tokenizer),
      spec: Map.delete(spec, "type"),
      info: %{"model_type" => model_type(tokenizer)}
    }
  end

  @doc """
  Makes a new tokenizer from the model, as `init/1` does, on this tokenizer's pool.

  Nothing else is kept: the normalizer, added tokens and other stages are gone. Raises `RuntimeError`
  where `init/1` gives an error.
  """
  @spec set_model(t(), Model.t()) :: t()
  def set_model(%__MODULE__{resource: engine}, %Model{} = model) do
    case init(model) do
      {:ok, tokenizer} -> Pytok.on_pool(tokenizer, engine.pool)
      {:error, {kind, message}} -> raise "#{kind}: #{message}"
    end
  end

  @doc ~S(The type of the tokenizer's model: `"BPE"`, `"WordPiece"`, `"Unigram"` or `"WordLevel"`.)
  @spec model_type(t()) :: String.t()
  def model_type(%__MODULE__{resource: engine}), do: engine.model_info["type"]

  @doc """
  The id of this token, or `nil` if there is none or `token` is not a string.

  Added tokens count. The token is not normalized, so write it as the vocabulary does.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> Enum.map(["b", "B"], &IREE.Tokenizers.Tokenizer.token_to_id(tokenizer, &1))
      [2, nil]
  """
  @spec token_to_id(t(), term()) :: non_neg_integer() | nil
  def token_to_id(%__MODULE__{resource: engine}, token),
    do: if(is_binary(token), do: Engine.token_to_id(engine, token))

  @doc """
  The token that has this id, or `nil` if there is none or `id` is not an integer.

  The token is written as in the vocabulary, with marks such as `##` or `Ġ`. `decode/3` gives
  readable text.
  """
  @spec id_to_token(t(), term()) :: String.t() | nil
  def id_to_token(%__MODULE__{resource: engine}, id),
    do: if(is_integer(id), do: Engine.id_to_token(engine, id))

  @doc """
  The id of the token that stands for unknown text, or `nil`. It takes any kind of tokenizer.

  It is the `:unk` token of `Pytok.config/1`, or else the model's own unknown token.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1, "b" => 2})
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> IREE.Tokenizers.Tokenizer.unk_token_id(tokenizer)
      0
  """
  @spec unk_token_id(Pytok.tokenizer()) :: non_neg_integer() | nil
  def unk_token_id(tokenizer) do
    case Value.special_token(tokenizer, :unk) do
      {_token, token_id} -> token_id
      nil -> tokenizer |> Value.of() |> Lookup.unknown_id() |> Result.unwrap!()
    end
  end

  # A tokenizer.json doesn't say which token is BOS, EOS and so on. Without a config, the usual
  # names are tried.
  for {role, names} <- [
        bos: ~w(<bos> <s> <|begin_of_text|> <|startoftext|> [BOS]),
        eos: ~w(<eos> </s> <|end_of_text|> <|endoftext|> [EOS]),
        pad: ~w([PAD] <pad> <|pad|>),
        sep: ~w([SEP] <sep>),
        cls: ~w([CLS] <cls>),
        mask: ~w([MASK] <mask>)
      ] do
    @doc """
    The id of the `:#{role}` token of `Pytok.config/1`, or `nil`. It takes any kind of tokenizer.

    A tokenizer from a lone tokenizer.json has no config. The result is then the id of the first of
    these that its vocabulary has: `#{Enum.join(names, "`, `")}`.
    """
    @spec unquote(:"#{role}_token_id")(Pytok.tokenizer()) :: non_neg_integer() | nil
    def unquote(:"#{role}_token_id")(tokenizer),
      do: special_id(Value.of(tokenizer), unquote(role), unquote(names))
  end

  defp special_id(engine, role, usual_names) do
    if Value.config(engine)["tokens"] in [nil, %{}],
      do: Enum.find_value(usual_names, &Engine.token_to_id(engine, &1)),
      else: with({_token, token_id} <- Value.special_token(engine, role), do: token_id)
  end

  defp invalid(message), do: {:error, {:invalid_argument, message}}

  defimpl Inspect do
    def inspect(%{resource: %{model_info: info}} = tokenizer, opts),
      do:
        Pytok.Support.Inspection.doc(
          tokenizer,
          [vocab_size: info["vocab_size"], model_type: info["type"]] ++
            Value.shown_settings(tokenizer.resource),
          opts
        )
  end
end
