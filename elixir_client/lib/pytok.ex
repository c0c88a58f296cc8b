defmodule Pytok do
  @moduledoc """
  Loading, counting, chunking and pools, for tokenizers of both `Tokenizers` and `IREE.Tokenizers`.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("openai-community/gpt2")
      iex> Pytok.count(tokenizer, "Hello world")
      {:ok, 2}
      iex> {:ok, chunks} = Pytok.chunk(tokenizer, "One, two. Three, four.", max_tokens: 5)
      iex> Enum.map(chunks, & &1.text)
      ["One, two. ", "Three, four."]

  `count/3`, `ids/3` and `chunk/3` take `:add_special_tokens`, `:special_tokens` and `:timeout`, as
  `Tokenizers.Tokenizer.encode/3` does.

  ## Errors

  Text that is not UTF-8, or is over the pool's `:max_text_bytes`, gives `{:error, message}`. So does
  a result over its `:max_result_bytes`.

  Each function that returns `{:error, reason}` takes `errors: :struct`, and then gives a
  `Pytok.Error` with a kind and details to match on. Its `!` twin raises that error. A bad option, or
  what is no tokenizer, raises `ArgumentError` in every case.
  """

  alias Pytok.Call.{Chunks, Client, Ids, Preloading, Result, Tensors, Truncating, Words}
  alias Pytok.Definition.Value
  alias Pytok.Load.{AnySource, Loader, Saving}
  alias Pytok.Stream.Steps
  alias Pytok.Support.Options
  alias Tokenizers.Tokenizer

  @typedoc "A tokenizer of either mirror, or Bumblebee's struct around one."
  @type tokenizer ::
          Tokenizer.t()
          | IREE.Tokenizers.Tokenizer.t()
          | %{:native_tokenizer => Tokenizer.t(), optional(atom()) => term()}
  @type pool :: Pytok.Pool.name() | {:cluster, Pytok.Pool.name()}
  @type inputs :: Tokenizer.encode_input() | [Tokenizer.encode_input()]

  @typedoc "It holds the struct with `errors: :struct`."
  @type error :: {:error, Pytok.Error.reason() | Pytok.Error.t()}
  @type result(value) :: {:ok, value} | error()

  @typedoc "`start` and `stop` are byte positions in the text."
  @type chunk :: %{
          optional(:headings) => [String.t()],
          text: String.t(),
          start: non_neg_integer(),
          stop: non_neg_integer(),
          tokens: non_neg_integer()
        }

  @typedoc "Each binary is for `Nx.from_binary(binary, type) |> Nx.reshape(shape)`."
  @type tensors :: %{
          input_ids: binary(),
          attention_mask: binary(),
          token_type_ids: binary(),
          shape: {rows :: non_neg_integer(), length :: non_neg_integer()},
          type: :s64 | :s32 | :u32
        }

  @typedoc "What becomes one row of `t:tensors/0`."
  @type row :: Tokenizer.encode_input() | Tokenizers.Encoding.t() | IREE.Tokenizers.Encoding.t()

  @typedoc "A text that is split into words, or a pair of those."
  @type words :: [String.t()] | {[String.t()], [String.t()]}

  @typedoc "A stream, and the next id for it."
  @type step :: {Tokenizers.DecodeStream.t(), non_neg_integer()}

  @type role :: :bos | :eos | :pad | :unk | :sep | :cls | :mask
  @type config :: %{
          special_tokens: %{optional(role()) => {String.t(), non_neg_integer()}},
          max_length: pos_integer() | nil,
          chat_templates: [String.t()]
        }

  @roles [:bos, :eos, :pad, :unk, :sep, :cls, :mask]
  @call_schema [{:timeout, {:timeout, nil}}, Result.errors_option()]
  @stages [:added_tokens, :normalizer, :pre_tokenizer, :model, :decoder]

  @doc """
  Loads a model's tokenizer as it is published, with its `config/1`.

  The source is a file of any format, a model's folder, a repository on the Hugging Face Hub, or an
  OpenAI model or encoding such as `"gpt-4o"`. What exists on disk comes first. Of a GGUF file only
  the metadata is read. Truncation and padding are off, whatever the files say.

      iex> {:ok, tokenizer} = Pytok.load("openai-community/gpt2")
      iex> Pytok.count(tokenizer, "Hello world")
      {:ok, 2}

  A source that is missing, malformed or too large gives `{:error, message}`, and one that outlasts
  `:timeout` gives `{:error, :timeout}`. A bad option raises `ArgumentError`. docs/loading.md has
  the rules.

  ## Options

  Those of `Tokenizers.Tokenizer.from_pretrained/2`. Of them:

    * `:filename` - loads this one file of a repository or folder, such as a GGUF file.
    * `:subfolder` - where in a repository or folder the model is.
    * `:format` - may also be `:gguf` or `:tekken`.
    * `:timeout` - covers the whole load.

  It also takes `:errors`.
  """
  @spec load(Path.t(), keyword()) :: result(Tokenizer.t())
  def load(source, opts \\ []) do
    schema = [
      additional_special_tokens: {Value.tokens_type(), []},
      padding: {{:in, [:none]}, nil},
      truncation: {{:in, [:none]}, nil}
    ]

    hub_schema = Loader.hub_schema("tokenizers_elixir", Tokenizers.HTTPClient)
    options = Options.read!(opts, schema ++ hub_schema ++ [Result.errors_option()])

    source
    |> path!("a path or a model's name")
    |> AnySource.load(options)
    |> Result.public(options.errors)
  end

  @doc "As `load/2`, but gives the bare result or raises `Pytok.Error`."
  @spec load!(Path.t(), keyword()) :: Tokenizer.t()
  def load!(source, opts \\ []),
    do: Result.unwrap!(load(source, Result.with_structs(opts)))

  @doc """
  What the model's files say about the tokenizer. It calls no worker.

    * `:special_tokens` - `{token, id}` for each `t:role/0` that the model has.
    * `:max_length` - the most tokens that the model takes, or `nil`.
    * `:chat_templates` - their names. A lone one is `"default"`.

  The config stays with the tokenizer through setters and training, and its ids follow the
  vocabulary. It is empty for a tokenizer that came without one.

      iex> {:ok, tokenizer} = Pytok.load("openai-community/gpt2")
      iex> config = Pytok.config(tokenizer)
      iex> {config.special_tokens.eos, config.max_length, config.chat_templates}
      {{"<|endoftext|>", 50256}, 1024, []}
  """
  @spec config(tokenizer()) :: config()
  def config(tokenizer) do
    config = Value.config(tokenizer)

    %{
      special_tokens:
        for(
          role <- @roles,
          found = Value.special_token(tokenizer, role),
          into: %{},
          do: {role, found}
        ),
      max_length: config["max_length"],
      chat_templates: config |> Map.get("chat_templates", %{}) |> Map.keys() |> Enum.sort()
    }
  end

  @doc """
  Writes a folder that `load/2` and transformers read with the same results, and gives its path.

  It makes the folder if need be, replaces the tokenizer's files there, and removes chat templates
  that this tokenizer lacks. Other files, such as weights, stay. It logs a warning if the folder
  would tokenize differently.

  A folder that can't be written gives `{:error, message}`. The options are `:errors` and
  `:timeout`, which defaults to the pool's.
  """
  @spec save(tokenizer(), Path.t(), keyword()) :: result(String.t())
  def save(tokenizer, folder, opts \\ []) do
    options = Options.read!(opts, @call_schema)

    tokenizer
    |> Value.of()
    |> Saving.save(path!(folder, "a folder's path"), options.timeout)
    |> Result.public(options.errors)
  end

  @doc "As `save/3`, but gives the bare result or raises `Pytok.Error`."
  @spec save!(tokenizer(), Path.t(), keyword()) :: String.t()
  def save!(tokenizer, folder, opts \\ []),
    do: Result.unwrap!(save(tokenizer, folder, Result.with_structs(opts)))

  defp path!(path, expected) do
    if path != "" and
         (is_binary(path) or (is_list(path) and path != [] and not Keyword.keyword?(path))),
       do: IO.chardata_to_string(path),
       else: raise(ArgumentError, "expected #{expected}, got: #{inspect(path, limit: 4)}")
  end

  @doc """
  The number of tokens of a text or of each in a list, without truncation or padding.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> Pytok.count(tokenizer, ["abba", "b"])
      {:ok, [4, 1]}
  """
  @spec count(tokenizer(), inputs(), keyword()) :: result(non_neg_integer() | [non_neg_integer()])
  def count(tokenizer, inputs, opts \\ []), do: Ids.count(tokenizer, inputs, opts)

  @doc "As `count/3`, but gives the bare result or raises `Pytok.Error`."
  @spec count!(tokenizer(), inputs(), keyword()) :: non_neg_integer() | [non_neg_integer()]
  def count!(tokenizer, inputs, opts \\ []),
    do: Result.unwrap!(count(tokenizer, inputs, Result.with_structs(opts)))

  @doc """
  The ids of `Tokenizers.Tokenizer.encode/3`, packed for `Nx.from_binary(ids, :u32)`.

  A list gives a list, padded as a batch if the tokenizer pads.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> Pytok.ids(tokenizer, "ab")
      {:ok, <<0::native-32, 1::native-32>>}
  """
  @spec ids(tokenizer(), inputs(), keyword()) :: result(binary() | [binary()])
  def ids(tokenizer, inputs, opts \\ []), do: Ids.ids(tokenizer, inputs, opts)

  @doc "As `ids/3`, but gives the bare result or raises `Pytok.Error`."
  @spec ids!(tokenizer(), inputs(), keyword()) :: binary() | [binary()]
  def ids!(tokenizer, inputs, opts \\ []),
    do: Result.unwrap!(ids(tokenizer, inputs, Result.with_structs(opts)))

  @doc """
  Cuts a text into chunks whose `count/3` is at most `:max_tokens`.

  A list of texts spreads over the workers, and gives a list of chunks for each.

      iex> {:ok, tokenizer} = Pytok.load("google-bert/bert-base-uncased")
      iex> guide = "# Oban\\nA port.\\n## Ferry\\nAt dawn."
      iex> {:ok, chunks} = Pytok.chunk(tokenizer, guide, max_tokens: 10, format: :markdown)
      iex> Enum.map(chunks, & &1.headings)
      [["Oban"], ["Oban", "Ferry"]]

  Without a `:format` it cuts at a paragraph, else at a line or sentence, else at a word, and looks
  for the first two only where the chunk is at least half full, or the next one takes all the
  rest. It cuts a word or a grapheme only if
  that is too long for a chunk of its own, and then it starts in the room that is left. No chunk is
  blank unless its whitespace fits nowhere else.

  It returns `{:error, message}` if `:max_tokens` is not a positive integer or leaves no room for
  text, or if `:overlap` is negative. If the tokenizer truncates below `:max_tokens`, it logs a
  warning, once.

  ## Options

    * `:max_tokens` - defaults to Bumblebee's `:length` or the `:max_length` of `config/1`, and is
      required without one. Special tokens count.
    * `:format` - `:markdown`, `:prose` or `:code` follows that structure, as docs/chunking.md
      describes. Each chunk then has `:headings`, the Markdown titles that it stands under,
      outermost first.
    * `:overlap` - each chunk starts with up to this many tokens of the one before, from the start
      of a word, or with a format of a sentence or a line of code, where there is one. Defaults to
      `0`, with which the chunks join into the text.
    * `:prefix` - text such as `"passage: "` that you will put before each chunk. It counts in the
      budget and in the chunk's `:tokens`.
  """
  @spec chunk(tokenizer(), String.t(), keyword()) :: result([chunk()])
  @spec chunk(tokenizer(), [String.t()], keyword()) :: result([[chunk()]])
  def chunk(tokenizer, texts, opts \\ []), do: Chunks.run(tokenizer, texts, opts)

  @doc "As `chunk/3`, but gives the bare result or raises `Pytok.Error`."
  @spec chunk!(tokenizer(), String.t(), keyword()) :: [chunk()]
  @spec chunk!(tokenizer(), [String.t()], keyword()) :: [[chunk()]]
  def chunk!(tokenizer, texts, opts \\ []),
    do: Result.unwrap!(chunk(tokenizer, texts, Result.with_structs(opts)))

  @doc """
  As much of one or both ends of a text as has a `count/3` of at most `:max_tokens`.

      iex> {:ok, tokenizer} = Pytok.load("openai-community/gpt2")
      iex> Pytok.truncate(tokenizer, "One, two, three", max_tokens: 3, keep: :end)
      {:ok, " two, three"}
      iex> Pytok.truncate(tokenizer, "One, two, three", max_tokens: 3, keep: :both, marker: "…")
      {:ok, "One… three"}

  It cuts between graphemes. The text is sent and checked only a little beyond the cut, so the cost
  follows `:max_tokens`, and `special_tokens: :error` concerns only what is kept. A budget that is
  missing or too small for the special tokens gives `{:error, message}`.

  ## Options

  Those of `count/3`, and:

    * `:max_tokens` - special tokens count. Defaults to the model's `:max_length`.
    * `:keep` - `:start`, the default, `:end` or `:both`.
    * `:marker` - stands where text is left out, and counts. Only `:both` has one by default,
      `"\\n[…]\\n"`.
  """
  @spec truncate(tokenizer(), String.t(), keyword()) :: result(String.t())
  def truncate(tokenizer, text, opts \\ []), do: Truncating.truncate(tokenizer, text, opts)

  @doc "As `truncate/3`, but gives the bare result or raises `Pytok.Error`."
  @spec truncate!(tokenizer(), String.t(), keyword()) :: String.t()
  def truncate!(tokenizer, text, opts \\ []),
    do: Result.unwrap!(truncate(tokenizer, text, Result.with_structs(opts)))

  @doc """
  A model's inputs for texts, pairs or encodings, truncated and padded, with a row for each.

      iex> {:ok, tokenizer} = Pytok.load("google-bert/bert-base-uncased")
      iex> {:ok, batch} = Pytok.tensors(tokenizer, ["Where to?", "Oban"])
      iex> {batch.shape, batch.type}
      {{2, 5}, :s64}
      iex> for <<id::native-64 <- batch.input_ids>>, do: id
      [101, 2073, 2000, 1029, 102, 101, 27885, 2319, 102, 0]

  A large batch spreads over the workers. A tokenizer with no pad token, such as GPT-2's, gives
  `{:error, message}` unless you name one. So does a length that the rows can't be brought to.

  An encoding, such as one of `Pytok.Chat.encode/3`, keeps its tokens and gets new padding. It is
  never truncated, so one that is over `:max_length` gives `{:error, message}`.

  ## Options

  Those of `count/3`, and:

    * `:type` - `:s64`, the default, which ONNX models take, or `:s32` or `:u32`.
    * `:max_length` - rows are truncated to this, and keep their special tokens. It may be
      `:infinity`. Defaults to the model's, else to that of the tokenizer's truncation, or to
      `:pad_to` if that is less.
    * `:pad_to` - `:longest`, the default, or a length, or `{:multiple_of, n}`, which rounds the
      longest up, even past `:max_length`, but stops at the model's own limit.
    * `:padding_side` - `:left` or `:right`. Defaults to the model's, else to that of the
      tokenizer's padding.
    * `:pad_token` - a token of the vocabulary, with its default from the same places.

  Bumblebee's tokenizer gives the defaults by its `:length`, `:pad_direction` and pad token.
  """
  @spec tensors(tokenizer(), row() | [row()], keyword()) :: result(tensors())
  def tensors(tokenizer, inputs, opts \\ []), do: Tensors.build(tokenizer, inputs, opts)

  @doc "As `tensors/3`, but gives the bare result or raises `Pytok.Error`."
  @spec tensors!(tokenizer(), row() | [row()], keyword()) :: tensors()
  def tensors!(tokenizer, inputs, opts \\ []),
    do: Result.unwrap!(tensors(tokenizer, inputs, Result.with_structs(opts)))

  @doc """
  Encodes text that is split into words, as Hugging Face's `is_pretokenized` does.

      iex> {:ok, tokenizer} = Pytok.load("google-bert/bert-base-uncased")
      iex> {:ok, encoding} = Pytok.encode_words(tokenizer, ["To", "Oban"])
      iex> Tokenizers.Encoding.get_word_ids(encoding)
      [nil, 0, 1, 1, nil]

  Word ids are indices into the list, and offsets are bytes of each token's word. Each word is
  encoded alone, so a byte-level tokenizer needs `:add_prefix_space` to see the spaces between them.

  A list of inputs gives a list. The tokenizer's truncation and padding apply, and the options and
  errors are those of `count/3`.
  """
  @spec encode_words(tokenizer(), words() | [words()], keyword()) ::
          result(Tokenizers.Encoding.t() | [Tokenizers.Encoding.t()])
  def encode_words(tokenizer, words, opts \\ []),
    do: tokenizer |> Value.of() |> Words.encode(words, opts)

  @doc "As `encode_words/3`, but gives the bare result or raises `Pytok.Error`."
  @spec encode_words!(tokenizer(), words() | [words()], keyword()) ::
          Tokenizers.Encoding.t() | [Tokenizers.Encoding.t()]
  def encode_words!(tokenizer, words, opts \\ []),
    do: Result.unwrap!(encode_words(tokenizer, words, Result.with_structs(opts)))

  @doc """
  The bytes that each id stands for in the middle of a text, or `nil` if it has no token.

      iex> {:ok, tokenizer} = Pytok.load("openai-community/gpt2")
      iex> Pytok.token_bytes(tokenizer, [1842, 12520, 50256, 99999])
      {:ok, [" love", <<32, 240, 159>>, "<|endoftext|>", nil]}

  They may be part of a character. A word's marker becomes a space, WordPiece's `##` goes, and a
  special token is its own text. Joined, a byte-level tokenizer's give the normalized text exactly.
  SentencePiece's and WordPiece's give it as decoding does, but with the space before the first
  word, and none added before a special token.

  The ids are a list, or packed as `ids/3` gives them. Anything else gives `{:error, message}`. The
  options are `:errors` and `:timeout`.
  """
  @spec token_bytes(tokenizer(), [non_neg_integer()] | binary(), keyword()) ::
          result([binary() | nil])
  def token_bytes(tokenizer, ids, opts \\ []), do: Ids.token_bytes(tokenizer, ids, opts)

  @doc "As `token_bytes/3`, but gives the bare result or raises `Pytok.Error`."
  @spec token_bytes!(tokenizer(), [non_neg_integer()] | binary(), keyword()) :: [binary() | nil]
  def token_bytes!(tokenizer, ids, opts \\ []),
    do: Result.unwrap!(token_bytes(tokenizer, ids, Result.with_structs(opts)))

  @doc """
  Steps many `Tokenizers.DecodeStream`s of one tokenizer in one round trip to a worker.

  It takes `{stream, id}` for each sequence that a model is generating, and gives the text that each
  id adds. That is the text of `Tokenizers.DecodeStream.step/3`, with `""` for `:out_of_range`. A
  stream can be stepped by both functions in turn.

      iex> {:ok, tokenizer} = Pytok.load("openai-community/gpt2")
      iex> [one, other] = for _ <- 1..2, do: Tokenizers.DecodeStream.new()
      iex> Pytok.step_batch(tokenizer, [{one, 15496}, {other, 12520}])
      {:ok, ["Hello", ""]}
      iex> Pytok.step_batch(tokenizer, [{one, 995}, {other, 234}])
      {:ok, [" world", ""]}
      iex> Pytok.step_batch(tokenizer, [{other, 123}])
      {:ok, [" 🌿"]}

  A bad pair, or a stream that is in the list twice, gives `{:error, message}`. After any error, all
  the streams are as they were. The options are `:errors` and `:timeout`.
  """
  @spec step_batch(tokenizer(), [step()], keyword()) :: result([String.t()])
  def step_batch(tokenizer, steps, opts \\ []), do: Steps.batch(tokenizer, steps, opts)

  @doc "As `step_batch/3`, but gives the bare result or raises `Pytok.Error`."
  @spec step_batch!(tokenizer(), [step()], keyword()) :: [String.t()]
  def step_batch!(tokenizer, steps, opts \\ []),
    do: Result.unwrap!(step_batch(tokenizer, steps, Result.with_structs(opts)))

  @doc """
  Has every worker of the tokenizer's pool load it, so that no call has to wait for that.

      iex> {:ok, tokenizer} = Pytok.load("openai-community/gpt2")
      iex> Pytok.preload(tokenizer)
      :ok

  It holds until the pool is stopped: workers never evict the tokenizer, and one that is restarted
  loads it before it takes calls. For `{:cluster, name}` it covers the pools that run at that
  moment. Calling it again does no harm.

  A pool takes up to 32 tokenizers, which together must fit in its `:cache_bytes`. One more gives
  `{:error, message}`. The options are `:errors` and `:timeout`, which defaults to the pool's.
  """
  @spec preload(tokenizer(), keyword()) :: :ok | error()
  def preload(tokenizer, opts \\ []) do
    options = Options.read!(opts, @call_schema)
    tokenizer |> Value.of() |> Preloading.run(options.timeout) |> Result.public(options.errors)
  end

  @doc "As `preload/2`, but raises `Pytok.Error` if that fails."
  @spec preload!(tokenizer(), keyword()) :: :ok
  def preload!(tokenizer, opts \\ []),
    do: Result.unwrap!(preload(tokenizer, Result.with_structs(opts)))

  @doc """
  Gives a tokenizer that uses a `Pytok.Pool` of this name.

  With `{:cluster, name}`, it uses the pools of that name on all connected nodes.

  Raises `ArgumentError` for anything else. The pool need not be running yet.
  """
  @spec on_pool(tokenizer, pool()) :: tokenizer when tokenizer: tokenizer()
  def on_pool(tokenizer, pool) do
    {type, _default} = Loader.schema()[:pool]
    Value.update(tokenizer, &%{&1 | pool: Options.check!(pool, type, "the pool")})
  end

  @doc """
  Tells what the default pool runs.

    * `:version` - the version of pytok_port, or `nil` from a worker of 0.1.0.
    * `:kernels` - whether the compiled kernels are in use.
    * `:memory_cap` - the bytes that a worker may use, or `nil` if it has no cap, as on a system
      that refuses `:max_worker_bytes`.
    * `:python` - the version of Python.
    * `:protocol` - the version of the protocol.

  Raises `Pytok.Error` if no worker can start. `mix pytok.doctor` tells more.
  """
  @spec info() :: %{
          version: String.t() | nil,
          kernels: boolean(),
          memory_cap: pos_integer() | nil,
          python: String.t(),
          protocol: pos_integer()
        }
  def info, do: pool_info(Pytok.Pool)

  @doc "As `info/0` for the tokenizer's pool, with whether each of its `:stages` runs compiled."
  @spec info(tokenizer()) :: %{
          version: String.t() | nil,
          kernels: boolean(),
          memory_cap: pos_integer() | nil,
          python: String.t(),
          protocol: pos_integer(),
          stages: %{atom() => boolean()}
        }
  def info(tokenizer) do
    tokenizer = Value.of(tokenizer)
    compiled = Value.call!(tokenizer, :stages, [])

    stages =
      for stage <- @stages,
          is_map_key(compiled, "#{stage}"),
          into: %{},
          do: {stage, compiled["#{stage}"]}

    Map.put(pool_info(tokenizer.pool), :stages, stages)
  end

  defp pool_info(pool) do
    facts = pool |> Client.call(:info, []) |> Result.unwrap!()
    Map.new([:version, :kernels, :memory_cap, :python, :protocol], &{&1, facts["#{&1}"]})
  end
end
