defmodule Tokenizers.Tokenizer do
  @moduledoc """
  Loading, changing and using tokenizers.

      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_pretrained("openai-community/gpt2")
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "Hello world")
      iex> Tokenizers.Encoding.get_ids(encoding)
      [15496, 995]
      iex> Tokenizers.Tokenizer.decode(tokenizer, [15496, 995])
      {:ok, "Hello world"}

  A tokenizer is a plain value that carries its whole definition. It outlives every worker and
  its file, can be stored or sent to another node, and needs no freeing. Setters return a new one
  and call no worker. Nor do `id_to_token/2`, `token_to_id/2` and `get_vocab_size/2`, unless
  version 0.1 made the value or changed its tokens.

  Functions that return `{:error, reason}` give a `t:Pytok.Error.reason/0`. The others raise
  `Pytok.Error` if no worker can answer. `:timeout` overrides the pool's deadline.

  An unknown option, or a value of the wrong type, raises. As in the `tokenizers` package, that is
  an `ArgumentError` in `from_pretrained/2`, `get_vocab/2`, `get_vocab_size/2` and
  `train_from_files/3`, and an `ErlangError` elsewhere.
  """

  require Logger

  alias Pytok.Call.{Batch, Client, Result, TextOptions}
  alias Pytok.Definition.{Component, Lookup, Parts, Value}
  alias Pytok.Encoding.Assembly
  alias Pytok.Load.{Files, Loader}
  alias Pytok.Support.Options
  alias Tokenizers.{AddedToken, Decoder, Encoding, Model, Normalizer, PostProcessor, PreTokenizer}

  defstruct [:key, :parts, :truncation, :padding, :model_info, :pool, extras: %{}]

  @type t :: %__MODULE__{}
  @type encode_input :: String.t() | {String.t(), String.t()}
  @type result(value) :: {:ok, value} | {:error, Pytok.Error.reason() | :not_found}

  @timeout {:timeout, nil}
  @direction {{:in, [:left, :right]}, :right}
  @vocab_schema [with_added_tokens: {:boolean, true}, timeout: @timeout]
  @encode_schema Options.prepare(
                   TextOptions.schema() ++ [encoding_transformations: {{:list, :any}, []}]
                 )
  @decode_schema Options.prepare(skip_special_tokens: {:boolean, true}, timeout: @timeout)
  @after_load [
    additional_special_tokens: {{:list, :any}, []},
    padding: {:atom, nil},
    truncation: {:atom, nil}
  ]

  @doc """
  Loads a tokenizer from the Hugging Face Hub, or from the cache if the Hub can't be reached.

  It honours `HF_TOKEN`, `HF_ENDPOINT` and `HF_HUB_OFFLINE`, and uses the token and the files that
  Hugging Face's own tools have saved. docs/hub.md has the rules for caches, retries and proxies.

  A missing file or revision is `{:error, :not_found}`, and the log tells which. With no cached
  copy, a download that outlasts `:timeout` is `{:error, :timeout}`. Other failures give a message:
  a misspelt, private or gated repository, a file that is too large or doesn't load, or no network.

  ## Options

  Those of `from_file/2`, and:

    * `:timeout` - covers the whole call. Without it the network gets 10 minutes, or 30 seconds if
      there is a cached copy.
    * `:revision` - a branch, tag or commit. Defaults to `"main"`.
    * `:filename`, `:subfolder` - where the file is, if not in its format's usual place.
    * `:token` - in place of `HF_TOKEN`.
    * `:use_cache` - `false` downloads the file again. Defaults to `true`.
    * `:cache_dir` - defaults to `tokenizers_elixir` in the user's cache folder.
    * `:http_client` - `{module, options}`. Defaults to `{Tokenizers.HTTPClient, []}`.
  """
  @spec from_pretrained(String.t(), keyword()) :: result(t())
  def from_pretrained(identifier, opts \\ []) when is_binary(identifier) do
    schema = Loader.hub_schema("tokenizers_elixir", Tokenizers.HTTPClient)
    options = Options.read!(opts, @after_load ++ schema)

    deadline = Loader.deadline(options)

    # Callers match on the bare `:not_found`, so the cause can only go to the log.
    on_404 = fn message ->
      Logger.warning("could not load #{identifier}: #{message}")
      {:error, :not_found}
    end

    loaded = Loader.from_pretrained(identifier, options, [""], on_404)

    # Adding tokens calls a worker, which the timeout covers too.
    if deadline && match?({:ok, _}, loaded) && options.additional_special_tokens != [],
      do: Pytok.Load.Deadline.run(deadline, fn -> after_load(loaded, options) end),
      else: after_load(loaded, options)
  end

  @doc """
  Loads a file.

  It reads a tokenizer.json, tiktoken ranks or a SentencePiece model. For a folder or a GGUF file,
  see `Pytok.load/2`. A file that is missing, malformed or over the pool's `:max_file_bytes`
  gives `{:error, message}`.

  ## Options

    * `:format` - `:huggingface_json`, `:tiktoken`, `:sentencepiece_model`, `:gguf` or `:tekken`.
      By default the file's content tells it, whatever its name.
    * `:tiktoken_encoding` - the encoding that a tiktoken file must be: one of OpenAI's, such as
      `"o200k_harmony"`, or `"llama3"`, `"llama4"`, `"qwen"`, `"whisper"` or `"whisper_v3"`. By
      default the content tells this too. A truncated file, or one of another encoding, is refused.
    * `:tiktoken_pattern` - a string in tiktoken's syntax. Any other tiktoken file needs it.
    * `:tiktoken_special_tokens` - a map such as `%{"<|end|>" => 1000}`, with ids that the file
      leaves free. Like the pattern, it replaces a known encoding's own.
    * `:padding`, `:truncation` - `:none` turns off the file's setting.
    * `:additional_special_tokens` - as `add_special_tokens/2`.
    * `:pool` - as `Pytok.on_pool/2`.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.
  """
  @spec from_file(Path.t(), keyword()) :: result(t())
  def from_file(path, opts \\ []) do
    options = Options.native!(opts, @after_load ++ Loader.schema())
    path |> Loader.from_file(options) |> after_load(options)
  end

  @doc """
  Loads a file's contents, with the options of `from_file/2`.

  The contents tell the format. Malformed ones give `{:error, message}`.

      iex> json = ~s({"model": {"type": "WordLevel", "vocab": {"<unk>": 0, "hi": 1}}})
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.from_buffer(json)
      iex> Tokenizers.Tokenizer.get_vocab(tokenizer)
      %{"<unk>" => 0, "hi" => 1}
  """
  @spec from_buffer(binary(), keyword()) :: result(t())
  def from_buffer(data, opts \\ []) when is_binary(data) do
    options = Options.native!(opts, @after_load ++ Loader.schema())
    data |> Loader.from_buffer(options) |> after_load(options)
  end

  defp after_load({:ok, tokenizer}, options) do
    [:padding, :truncation]
    |> Enum.filter(&options[&1])
    |> Enum.reduce(tokenizer, &Value.put_setting(&2, &1, nil))
    |> Value.add_tokens(options.additional_special_tokens, true)
    |> Result.plain()
  end

  defp after_load(error, _options), do: Result.plain(error)

  @doc """
  Writes the tokenizer as a tokenizer.json, atomically, and gives the file's path.

  It logs a warning if the file would tokenize differently, as one from a `.model` file may. A path
  that can't be written gives `{:error, message}`. To write a model's config and chat templates too,
  use `Pytok.save/3`.

  ## Options

    * `:pretty` - indents the JSON. Defaults to `false`.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.
  """
  @spec save(t(), Path.t(), keyword()) :: result(String.t())
  def save(tokenizer, path, opts \\ []) do
    options = Options.native!(opts, pretty: {:boolean, false}, timeout: @timeout)

    with {:ok, [json, warnings]} <-
           Value.call(tokenizer, :save, [options.pretty], options.timeout) do
      for warning <- warnings, do: Logger.warning("#{path}: #{warning}")
      Files.write(path, json)
    end
    |> Result.plain()
  end

  @doc """
  Makes a tokenizer that has only a model.

  The model sees each text as one word until you call `set_pre_tokenizer/2`.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> Tokenizers.Tokenizer.get_vocab_size(tokenizer)
      2
  """
  @spec init(Model.t()) :: {:ok, t()}
  def init(%Model{} = model), do: {:ok, Value.of_model(model)}

  @doc """
  The tokenizer's `Tokenizers.Model`, to inspect, save or give to another tokenizer.
  """
  @spec get_model(t()) :: Model.t()
  def get_model(%__MODULE__{} = tokenizer),
    do: %Model{part: tokenizer.parts.model, info: tokenizer.model_info}

  @doc """
  Gives a tokenizer with this model, and all else as it was.

  An added token keeps its id, unless the new model uses that id for another token. It then gets its id
  in the model, or else a free one.
  """
  @spec set_model(t(), Model.t()) :: t()
  def set_model(%__MODULE__{} = tokenizer, %Model{part: part, info: info}),
    do: Value.put_part(%{tokenizer | model_info: info}, :model, part)

  for {stage, module} <- [
        normalizer: Normalizer,
        pre_tokenizer: PreTokenizer,
        post_processor: PostProcessor,
        decoder: Decoder
      ] do
    @doc """
    The tokenizer's `#{inspect(module)}`, or `nil` if it has none.

    To add a step to it, put both in a `#{inspect(module)}.sequence/1`, and give that to
    `set_#{stage}/2`.
    """
    @spec unquote(:"get_#{stage}")(t()) :: unquote(module).t() | nil
    def unquote(:"get_#{stage}")(%__MODULE__{parts: %{unquote(stage) => part}}),
      do: part && %unquote(module){definition: Parts.unpack(part)}

    @doc """
    Gives a tokenizer with this `#{inspect(module)}` in place of its own, or with none for `nil`.

    It calls no worker, and the tokenizer that you pass stays as it was.
    """
    @spec unquote(:"set_#{stage}")(t(), unquote(module).t() | nil) :: t()
    def unquote(:"set_#{stage}")(tokenizer, nil),
      do: Value.put_part(tokenizer, unquote(stage), nil)

    def unquote(:"set_#{stage}")(tokenizer, %unquote(module){definition: definition}),
      do: Value.put_part(tokenizer, unquote(stage), Parts.pack(definition))
  end

  @doc """
  A map of each token to its id.

  A worker builds the whole map at each call, so for a few tokens use `token_to_id/2`.

  ## Options

    * `:with_added_tokens` - with `false`, only the model's own tokens count. Defaults to `true`.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.
  """
  @spec get_vocab(t(), keyword()) :: %{String.t() => non_neg_integer()}
  def get_vocab(tokenizer, opts \\ []) do
    options = Options.read!(opts, @vocab_schema)
    Value.call!(tokenizer, :vocab, [options.with_added_tokens], options.timeout)
  end

  @doc """
  The number of tokens, without building the vocabulary. It takes the options of `get_vocab/2`.

  Ids may have gaps, so the highest id can be more than this number.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> tokenizer = Tokenizers.Tokenizer.add_tokens(tokenizer, ["<br>"])
      iex> Tokenizers.Tokenizer.get_vocab_size(tokenizer)
      3
      iex> Tokenizers.Tokenizer.get_vocab_size(tokenizer, with_added_tokens: false)
      2
  """
  @spec get_vocab_size(t(), keyword()) :: non_neg_integer()
  def get_vocab_size(tokenizer, opts \\ []) do
    options = Options.read!(opts, @vocab_schema)
    Result.unwrap!(Lookup.vocab_size(tokenizer, options.with_added_tokens, options.timeout))
  end

  @doc """
  Adds tokens that are never split. Those that the model lacks get the next ids.

  Each is a string, or a `Tokenizers.AddedToken` that says how it matches. Raises `ArgumentError`
  for anything else.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> tokenizer = Tokenizers.Tokenizer.add_tokens(tokenizer, ["<br>"])
      iex> Tokenizers.Tokenizer.token_to_id(tokenizer, "<br>")
      2
  """
  @spec add_tokens(t(), [String.t() | AddedToken.t()]) :: t()
  def add_tokens(tokenizer, tokens),
    do: tokenizer |> Value.add_tokens(tokens, false) |> Result.unwrap!()

  @doc """
  As `add_tokens/2`, but strings become special tokens, which decoding can skip.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> tokenizer = Tokenizers.Tokenizer.add_special_tokens(tokenizer, ["<end>"])
      iex> Tokenizers.Tokenizer.decode(tokenizer, [0, 2])
      {:ok, "a"}
  """
  @spec add_special_tokens(t(), [String.t() | AddedToken.t()]) :: t()
  def add_special_tokens(tokenizer, tokens),
    do: tokenizer |> Value.add_tokens(tokens, true) |> Result.unwrap!()

  @doc """
  Makes encodings at most `:max_length` long, special tokens included.

  What is cut off is in `Tokenizers.Encoding.get_overflowing/1`. Settings that an input can't
  meet, such as `:only_second` with no second text, make `encode/3` return an error.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> tokenizer = Tokenizers.Tokenizer.set_truncation(tokenizer, max_length: 2)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "abba")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["a", "b"]

  ## Options

    * `:max_length` - defaults to `512`.
    * `:stride` - how many tokens overflow windows share. Defaults to `0`.
    * `:strategy` - which of a pair to cut: `:longest_first` (default), `:only_first` or
      `:only_second`.
    * `:direction` - the end to cut, `:right` (default) or `:left`.
  """
  @spec set_truncation(t(), keyword()) :: t()
  def set_truncation(tokenizer, opts \\ []) do
    strategy = {{:in, [:longest_first, :only_first, :only_second]}, :longest_first}

    schema = [
      max_length: {:count, 512},
      stride: {:count, 0},
      strategy: strategy,
      direction: @direction
    ]

    Value.put_setting(tokenizer, :truncation, setting(opts, schema))
  end

  @doc """
  Gives a tokenizer that keeps all of a text's tokens.

  Some published tokenizer.json files turn truncation on, and `inspect/1` shows it if so.
  """
  @spec disable_truncation(t()) :: t()
  def disable_truncation(tokenizer), do: Value.put_setting(tokenizer, :truncation, nil)

  @doc """
  Pads encodings.

  By default each encoding of a batch gets the length of the longest, so that they stack into a
  tensor. Encoding returns an error if the length is over the pool's `:max_padded_length`.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> tokenizer = Tokenizers.Tokenizer.set_padding(tokenizer, pad_id: 9)
      iex> {:ok, encodings} = Tokenizers.Tokenizer.encode_batch(tokenizer, ["a", "abb"])
      iex> Enum.map(encodings, &Tokenizers.Encoding.get_ids/1)
      [[0, 9, 9], [0, 1, 1]]

  ## Options

  Those of `Tokenizers.Encoding.pad/3`, and:

    * `:strategy` - `:batch_longest` (default) or `{:fixed, length}`.
    * `:pad_to_multiple_of` - rounds the length up.
  """
  @spec set_padding(t(), keyword()) :: t()
  def set_padding(tokenizer, opts) do
    strategy =
      {{:or, [{:in, [:batch_longest]}, {:pair, {:in, [:fixed]}, :count}]}, :batch_longest}

    schema = [strategy: strategy, pad_to_multiple_of: {:count, nil}] ++ Assembly.padding_schema()
    Value.put_setting(tokenizer, :padding, setting(opts, schema))
  end

  @doc """
  Gives a tokenizer that adds no padding, so each encoding has its own length.

  Some published tokenizer.json files turn padding on, and `inspect/1` shows it if so.
  """
  @spec disable_padding(t()) :: t()
  def disable_padding(tokenizer), do: Value.put_setting(tokenizer, :padding, nil)

  defp setting(opts, schema) do
    Map.new(Options.native!(opts, schema), fn
      {:strategy, {:fixed, length}} -> {"strategy", %{"Fixed" => length}}
      {name, value} when name in [:strategy, :direction] -> {"#{name}", Component.variant(value)}
      {name, value} -> {"#{name}", value}
    end)
  end

  @doc """
  Encodes a string, or a pair of them.

  The `Tokenizers.Encoding` has the ids, tokens, offsets and masks, truncated and padded as the
  tokenizer is set to. For only the ids or their number, see `Pytok.ids/3` and `Pytok.count/3`.

  Input that is not UTF-8 text, or is over the pool's `:max_text_bytes`, gives `{:error,
  message}`.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, {"ab", "b"})
      iex> {Tokenizers.Encoding.get_ids(encoding), Tokenizers.Encoding.get_type_ids(encoding)}
      {[0, 1, 1], [0, 0, 1]}

  ## Options

    * `:add_special_tokens` - defaults to `true`. A bare boolean may stand for the options.
    * `:special_tokens` - what becomes of a special token that is written in the text itself. `:match`
      (default) makes it that token. `:text` encodes it as ordinary text, so that a user's text
      can't make any special token but the unknown one. `:error` gives an error with the token and its position.
    * `:encoding_transformations` - a list of `Tokenizers.Encoding.Transformation`s to apply.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.
  """
  @spec encode(t(), encode_input(), keyword() | boolean()) :: result(Encoding.t())
  def encode(tokenizer, input, opts \\ []),
    do: with({:ok, [encoding]} <- encode_batch(tokenizer, [input], opts), do: {:ok, encoding})

  @doc """
  Encodes many inputs, with the options of `encode/3`. A large batch spreads over workers.

  The encodings are in the order of the inputs. One bad input fails the whole call, and the pool's
  `:max_text_bytes` bounds all the inputs together, as its `:max_result_bytes` does their
  encodings and padding.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> {:ok, encodings} = Tokenizers.Tokenizer.encode_batch(tokenizer, ["ab", "b"])
      iex> Enum.map(encodings, &Tokenizers.Encoding.get_ids/1)
      [[0, 1], [1]]
  """
  @spec encode_batch(t(), [encode_input()], keyword() | boolean()) :: result([Encoding.t()])
  def encode_batch(tokenizer, inputs, opts \\ []) do
    tokenizer = Value.bare!(tokenizer)
    opts = if is_boolean(opts), do: [add_special_tokens: opts], else: opts
    options = Options.native!(opts, @encode_schema)

    case {Assembly.encode(tokenizer, inputs, options), options.encoding_transformations} do
      {{:ok, batch}, [_ | _] = steps} -> {:ok, Enum.map(batch, &Encoding.transform(&1, steps))}
      {result, _steps} -> Result.plain(result)
    end
  end

  @doc """
  Turns ids into text. Ids that have no token are left out.

  A tokenizer with no decoder joins the tokens with spaces. Anything but a list of unsigned 32-bit
  integers gives `{:error, message}`. To decode ids as a model generates them, use
  `Tokenizers.DecodeStream`.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> Tokenizers.Tokenizer.decode(tokenizer, [0, 1, 99])
      {:ok, "a b"}

  ## Options

    * `:skip_special_tokens` - defaults to `true`. A bare boolean may stand for the options.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.
  """
  @spec decode(t(), [non_neg_integer()], keyword() | boolean()) :: result(String.t())
  def decode(tokenizer, ids, opts \\ []),
    do: with({:ok, [text]} <- decode_batch(tokenizer, [ids], opts), do: {:ok, text})

  @doc """
  Decodes many lists of ids, with the options of `decode/3`.

  The texts are in the order of the lists. One bad list fails the whole call, as do texts that
  together are over the pool's `:max_result_bytes`.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> Tokenizers.Tokenizer.decode_batch(tokenizer, [[0, 1], [1]])
      {:ok, ["a b", "b"]}
  """
  @spec decode_batch(t(), [[non_neg_integer()]], keyword() | boolean()) ::
          result([String.t()])
  def decode_batch(tokenizer, batch, opts \\ []) do
    tokenizer = Value.bare!(tokenizer)
    opts = if is_boolean(opts), do: [skip_special_tokens: opts], else: opts
    options = Options.native!(opts, @decode_schema)

    if is_list(batch) and Enum.any?(batch, &is_binary/1),
      do: {:error, "expected a list of token ids, got a binary"},
      else:
        Result.plain(Batch.decode(tokenizer, batch, options.skip_special_tokens, options.timeout))
  end

  @doc """
  The token that has this id, or `nil`.

  The token is written as in the vocabulary, with marks such as `##` or `Ġ`. `decode/3` gives
  readable text.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> Enum.map([1, 99], &Tokenizers.Tokenizer.id_to_token(tokenizer, &1))
      ["b", nil]
  """
  @spec id_to_token(t(), integer()) :: String.t() | nil
  def id_to_token(tokenizer, id) when is_integer(id),
    do: Result.unwrap!(Lookup.id_to_token(tokenizer, id))

  @doc """
  The id of this token, or `nil`.

  Added tokens count. The token is not normalized, so write it as the vocabulary does.

      iex> {:ok, model} = Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1}, [])
      iex> {:ok, tokenizer} = Tokenizers.Tokenizer.init(model)
      iex> Enum.map(["b", "B"], &Tokenizers.Tokenizer.token_to_id(tokenizer, &1))
      [1, nil]
  """
  @spec token_to_id(t(), String.t()) :: non_neg_integer() | nil
  def token_to_id(tokenizer, token) when is_binary(token),
    do: Result.unwrap!(Lookup.token_to_id(tokenizer, token))

  @doc """
  Trains a new model of the same kind on the lines of UTF-8 files.

  Training has a Python process of its own on this node. It has no deadline, and ends if the
  caller does.

  The tokenizer's normalizer and pre-tokenizer make the words to learn from, so set them first. A
  file that can't be read, or a trainer for another kind of model, gives `{:error, message}`.

  ## Options

    * `:trainer` - a `Tokenizers.Trainer`. Defaults to the model's, with its default options.
    * `:progress` - a function that is called in the caller with a `t:progress/0`, or a pid that
      is sent `{:pytok_progress, progress}`.
  """
  @spec train_from_files(t(), [Path.t()], keyword()) :: result(t())
  def train_from_files(%__MODULE__{} = tokenizer, paths, opts \\ []) when is_list(paths) do
    options =
      Options.read!(opts, trainer: {{:struct, Tokenizers.Trainer}, nil}, progress: {:any, nil})

    settings = if options.trainer, do: options.trainer.options, else: %{}
    arguments = [{:bin, tokenizer.key}, Enum.map(paths, &Path.expand/1), settings]

    tokenizer.pool
    |> Client.call_alone(:train, arguments,
      parts: tokenizer.parts,
      progress: &report(options.progress, &1)
    )
    |> Result.map(&Value.from_wire(&1, tokenizer.pool))
    |> Result.map(&Value.put_config(&1, Value.config(tokenizer)))
    |> Result.plain()
  end

  @typedoc "How far training is in its current phase, `:stage`. The phase `:count` is measured in bytes."
  @type progress :: %{
          stage: :count | :seed | :merge | :prune,
          done: non_neg_integer(),
          total: non_neg_integer()
        }

  @stages Map.new([:count, :seed, :merge, :prune], &{"#{&1}", &1})

  defp report(nil, _progress), do: :ok

  defp report(pid, progress) when is_pid(pid),
    do: report(&send(pid, {:pytok_progress, &1}), progress)

  defp report(fun, [stage, done, total]),
    do: fun.(%{stage: @stages[stage], done: done, total: total})

  defimpl Inspect do
    def inspect(tokenizer, opts) do
      model = tokenizer |> @for.get_model() |> Model.info() |> Enum.sort()

      fields = [vocab_size: tokenizer.model_info["vocab_size"]] ++ model
      Pytok.Support.Inspection.doc(tokenizer, fields ++ Value.shown_settings(tokenizer), opts)
    end
  end
end
