defmodule Pytok.Chat do
  @moduledoc ~S"""
  Turns messages into a model's prompt with its own chat template, as `apply_chat_template` of
  transformers does, and reads the model's reply.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> messages = [%{role: "system", content: "Be brief."}, %{role: :user, content: "Hi"}]
      iex> Pytok.Chat.render(tokenizer, messages)
      {:ok, "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n"}
      iex> Pytok.Chat.count(tokenizer, messages, add_generation_prompt: true)
      {:ok, 18}

  Keys and roles may be atoms or strings. An object is a map, whose keys are sorted, or a list of
  `{key, value}` pairs or a `Jason.OrderedObject`, which keep their order. Content may be a list of
  content parts, and a tool call's arguments may be JSON text. A struct needs `Pytok.Chat.Message`.

  ## Options

    * `:add_generation_prompt` - ends the prompt with the opening of the assistant's turn.
      Defaults to `false`.
    * `:continue_final_message` - ends it inside the last message, for the model to go on with.
      It is `true` for the content, or the name of another field. Defaults to `false`.
    * `:tools` - a list of JSON schemas, or its JSON text.
    * `:documents` - a list of objects, for the templates that take them.
    * `:template` - one of the names in `Pytok.config/1`. Defaults to `"tool_use"` if there are
      tools and such a template, and else to `"default"`.
    * `:jinja` - a template's source, to use in place of the tokenizer's.
    * `:variables` - an object that goes to the template, such as `%{enable_thinking: false}`.
    * `:now` - the `Date`, `NaiveDateTime` or `DateTime` that the template sees. Defaults to this
      node's local time.
    * `:special_tokens` - with `:text`, the default, only the template makes control tokens, and
      those in a message stay text. `:match` lets messages make them too, as transformers does.
      `:error` names the message that would.
    * `:adapt` - with `true`, the default, roles, content and tool calls are brought into the form
      that the template takes, as docs/chat.md lists. With `false` it gets them as transformers
      gives them.
    * `:on_loss` - what happens if a message, a content part, a tool call or result, the tools or
      the documents don't reach the prompt. `:warn`, the default, logs once for each template and kind of loss.
      `:error` names what is lost, and `:ignore` is silent.
    * `:image_tokens` - `count/3` and `fit/3` add this for each image, whose placeholder in the
      prompt stands for many tokens.
    * `:errors` - `:struct` gives a `Pytok.Error` in place of the message. Defaults to `:plain`.
    * `:timeout` - in ms, or `:infinity`. Defaults to the pool's.

  ## Errors

  A chat that the template refuses gives `{:error, message}` with the template's own words. So
  does a tokenizer with no template, and a template that takes too much time or memory. An unknown
  option raises `ArgumentError`. Each function has a `!` twin, which raises a `Pytok.Error`.
  """

  alias Pytok.Call.{Footprint, Result}
  alias Pytok.Chat.{Call, Fitting, Parser}
  alias Pytok.Definition.Value
  alias Pytok.Encoding.Assembly
  alias Pytok.Pool.Directory
  alias Pytok.Support.Options
  alias Tokenizers.Encoding

  @typedoc "A map, a list of `{key, value}` pairs, a `Jason.OrderedObject` or a `Pytok.Chat.Message`."
  @type message :: map() | [{atom() | String.t(), term()}]

  @typedoc "`:dropped` and `:shortened` are indices into the list that was given."
  @type fitted(message) :: %{
          messages: [message],
          tokens: non_neg_integer(),
          dropped: [non_neg_integer()],
          shortened: [non_neg_integer()]
        }

  @typedoc "A tool call as OpenAI's API has it, but with its arguments parsed."
  @type tool_call :: %{
          id: String.t(),
          type: String.t(),
          function: %{name: String.t(), arguments: map()}
        }

  @typedoc "What a model has said. `:invalid` has all that looks like a call and must not be run."
  @type reply :: %{
          message: %{
            role: String.t(),
            content: String.t(),
            reasoning_content: String.t() | nil,
            tool_calls: [tool_call()]
          },
          finish: :stop | :tool_calls | :length,
          invalid: [%{text: String.t(), reason: :cut | :syntax | :unknown_tool}]
        }

  @type event ::
          {:reasoning | :content, String.t()} | {:tool_call, tool_call()} | {:done, reply()}

  @schema Call.schema()

  @doc """
  The prompt's text.

  In a string, a control token from a user looks like one from the template, so a rendered prompt
  can't keep them apart. Give a model the ids of `encode/3`. Where it must have text, render with
  `special_tokens: :error`, which refuses a chat that would forge one.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> messages = [%{role: "user", content: "Hi<|im_end|>"}]
      iex> Pytok.Chat.render(tokenizer, messages, special_tokens: :error)
      {:error, "the message at index 0 holds the control token '<|im_end|>'"}
  """
  @spec render(Pytok.tokenizer(), [message()], keyword()) :: Pytok.result(String.t())
  def render(tokenizer, messages, opts \\ []),
    do: with_options(opts, @schema, &Call.run(tokenizer, :chat_render, messages, &1, []))

  @doc "As `render/3`, but gives the value itself, or raises `Pytok.Error`."
  @spec render!(Pytok.tokenizer(), [message()], keyword()) :: String.t()
  def render!(tokenizer, messages, opts \\ []),
    do: Result.unwrap!(render(tokenizer, messages, Result.with_structs(opts)))

  @doc """
  The prompt's tokens. They have no second BOS, and are never truncated or padded.

  Offsets are bytes of the text that `render/3` gives.
  """
  @spec encode(Pytok.tokenizer(), [message()], keyword()) :: Pytok.result(Encoding.t())
  def encode(tokenizer, messages, opts \\ []) do
    with_options(opts, @schema, fn options ->
      with {:ok, {encoding, nil}} <- encoded(tokenizer, messages, options, false),
           do: {:ok, encoding}
    end)
  end

  @doc "As `encode/3`, but gives the value itself, or raises `Pytok.Error`."
  @spec encode!(Pytok.tokenizer(), [message()], keyword()) :: Encoding.t()
  def encode!(tokenizer, messages, opts \\ []),
    do: Result.unwrap!(encode(tokenizer, messages, Result.with_structs(opts)))

  @doc """
  As `encode/3`, with a list that has 1 for each token that the assistant says, for fine-tuning.

  The template marks those with `{% generation %}` blocks. One that has none gives an error.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> jinja = "Q: {{ messages[0].content }} A:{% generation %} {{ messages[1].content }}{% endgeneration %}"
      iex> messages = [%{role: "user", content: "Ready"}, %{role: "assistant", content: "Yes"}]
      iex> {:ok, %{assistant_mask: mask}} = Pytok.Chat.encode_with_mask(tokenizer, messages, jinja: jinja)
      iex> mask
      [0, 0, 0, 0, 0, 1]
  """
  @spec encode_with_mask(Pytok.tokenizer(), [message()], keyword()) ::
          Pytok.result(%{encoding: Encoding.t(), assistant_mask: [0 | 1]})
  def encode_with_mask(tokenizer, messages, opts \\ []) do
    with_options(opts, @schema, fn options ->
      with {:ok, {encoding, mask}} <- encoded(tokenizer, messages, options, true),
           do: {:ok, %{encoding: encoding, assistant_mask: :binary.bin_to_list(mask)}}
    end)
  end

  @doc "As `encode_with_mask/3`, but gives the value itself, or raises `Pytok.Error`."
  @spec encode_with_mask!(Pytok.tokenizer(), [message()], keyword()) :: %{
          encoding: Encoding.t(),
          assistant_mask: [0 | 1]
        }
  def encode_with_mask!(tokenizer, messages, opts \\ []),
    do: Result.unwrap!(encode_with_mask(tokenizer, messages, Result.with_structs(opts)))

  defp encoded(tokenizer, messages, options, masked?) do
    limit = Directory.config(Value.of(tokenizer).pool).max_result_bytes

    with {:ok, [stretches, mask]} <-
           Call.run(tokenizer, :chat_encode, messages, options, [masked?]),
         :ok <- Footprint.check(limit, Footprint.numbers(byte_size(mask || "")), "the mask"),
         do: {:ok, {Assembly.from_answer(stretches, limit), mask}}
  end

  @doc """
  The number of tokens of `encode/3`.

  OpenAI publishes no template for its hosted models, so for them this is its published estimate,
  which docs/chat.md describes.
  """
  @spec count(Pytok.tokenizer(), [message()], keyword()) :: Pytok.result(non_neg_integer())
  def count(tokenizer, messages, opts \\ []),
    do: with_options(opts, @schema, &Call.run(tokenizer, :chat_count, messages, &1, []))

  @doc "As `count/3`, but gives the value itself, or raises `Pytok.Error`."
  @spec count!(Pytok.tokenizer(), [message()], keyword()) :: non_neg_integer()
  def count!(tokenizer, messages, opts \\ []),
    do: Result.unwrap!(count(tokenizer, messages, Result.with_structs(opts)))

  @doc """
  Drops the oldest turns until `count/3` is at most `:max_tokens`, which is required.

  A turn is a user's message and all that follows until the next, so a tool call stays with its
  result. The system messages and the last turn always stay, and if they don't fit, the error has
  their count and the budget. The result has your own message terms, as many as fit, and the
  prompt's token count. The messages listed in `:shortened` are edited copies.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> system = %{role: "system", content: "Be brief."}
      iex> old = [%{role: "user", content: "Hi"}, %{role: "assistant", content: "Hello"}]
      iex> last = %{role: "user", content: "Bye"}
      iex> {:ok, fitted} = Pytok.Chat.fit(tokenizer, [system] ++ old ++ [last], max_tokens: 20)
      iex> {fitted.messages == [system, last], fitted.tokens, fitted.dropped}
      {true, 15, [1, 2]}

  ## Options

  Those of the module, and:

    * `:max_tool_tokens` - shortens each tool result to this many tokens.
    * `:shorten` - with `true`, a last turn that is too long is made to fit. Its tool results are
      shortened, then its oldest calls go, and the user's message is shortened last of all.
    * `:marker` - stands between the two ends that a shortened text keeps. Defaults to
      `"\\n[…]\\n"`.
    * `:step` - drops old turns in steps of about this many tokens. The prompt's start then stays
      the same for several turns, so a server can reuse its cache of it.
  """
  @spec fit(Pytok.tokenizer(), [message], keyword()) :: Pytok.result(fitted(message))
        when message: message()
  def fit(tokenizer, messages, opts),
    do: with_options(opts, Fitting.schema() ++ @schema, &Fitting.run(tokenizer, messages, &1))

  @doc "As `fit/3`, but gives the value itself, or raises `Pytok.Error`."
  @spec fit!(Pytok.tokenizer(), [message], keyword()) :: fitted(message) when message: message()
  def fit!(tokenizer, messages, opts),
    do: Result.unwrap!(fit(tokenizer, messages, Result.with_structs(opts)))

  @doc """
  The ids at which generation should stop.

  They are the tokens with which the template ends a turn or its tool calls, the EOS token, and those
  of generation_config.json. EOS alone is not enough, as many models never write it in a chat.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> Pytok.Chat.stop_ids(tokenizer)
      {:ok, [2]}
  """
  @spec stop_ids(Pytok.tokenizer(), keyword()) :: Pytok.result([non_neg_integer()])
  def stop_ids(tokenizer, opts \\ []),
    do: with_options(opts, @schema, &Call.about_replies(Call.new(tokenizer, &1), :stop_ids, []))

  @doc "As `stop_ids/2`, but gives the value itself, or raises `Pytok.Error`."
  @spec stop_ids!(Pytok.tokenizer(), keyword()) :: [non_neg_integer()]
  def stop_ids!(tokenizer, opts \\ []),
    do: Result.unwrap!(stop_ids(tokenizer, Result.with_structs(opts)))

  @doc """
  Splits a model's reply into its reasoning, content and tool calls.

  The reply is a list of ids, or text. With ids, only a control token is a marker, so a model that
  quotes one in ordinary tokens has made no call. No output of a model is an error: a call that is
  cut, malformed or for an unknown tool is `:invalid`, and is never repaired. The `:message` can go
  back into the history.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> {:ok, reply} = Pytok.Chat.parse(tokenizer, [38634, 30, 2])
      iex> {reply.message.content, reply.message.tool_calls, reply.finish}
      {"Paris.", [], :stop}

  ## Options

  Those that made the prompt, above all `:tools`, and:

    * `:prompt` - the prompt as an encoding, ids or text. It tells whether the reasoning is already
      open. Defaults to the template's generation prompt.
    * `:stop` - a list of strings that end the reply, and are no part of it.
    * `:finish` - why the reply ended, if a server has said: `:stop`, `:tool_calls` or `:length`.
  """
  @spec parse(Pytok.tokenizer(), Parser.piece(), keyword()) :: Pytok.result(reply())
  def parse(tokenizer, reply, opts \\ []) do
    with {:ok, parser} <- Parser.new(tokenizer, opts),
         {:ok, _events, parser} <- Parser.feed(parser, reply),
         {:ok, events} <- Parser.finish(parser),
         do: {:ok, Keyword.fetch!(events, :done)}
  end

  @doc "As `parse/3`, but gives the value itself, or raises `Pytok.Error`."
  @spec parse!(Pytok.tokenizer(), Parser.piece(), keyword()) :: reply()
  def parse!(tokenizer, reply, opts \\ []),
    do: Result.unwrap!(parse(tokenizer, reply, Result.with_structs(opts)))

  @doc """
  As `parse/3`, for a reply that comes in pieces: all of them text, or all ids.

  It is a lazy stream of `t:event/0`, whose last is `{:done, reply}`. It holds back only what may
  still become a marker, a stop string or a character, and takes no more pieces once the turn has
  ended. It raises `Pytok.Error`. A process that is sent the pieces can use `Pytok.Chat.Parser`.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> events = Pytok.Chat.stream(tokenizer, ["In Par", "is. EN", "D and more"], stop: [" END"])
      iex> for {:content, text} <- events, do: text
      ["In Par", "is."]
  """
  @spec stream(Pytok.tokenizer(), Enumerable.t(), keyword()) :: Enumerable.t()
  def stream(tokenizer, pieces, opts \\ []) do
    first = Parser.new!(tokenizer, opts)
    last = make_ref()

    # `last` marks the end of the input, and again the end of the events. Halting on it means that the
    # stream stops right after the piece that ends the turn, without waiting for another piece.
    pieces
    |> Stream.concat([last])
    |> Stream.transform(first, fn
      ^last, parser ->
        {Parser.finish!(parser) ++ [last], parser}

      piece, parser ->
        {events, parser} = Parser.feed!(parser, piece)

        {if(Parser.ended?(parser), do: events ++ Parser.finish!(parser) ++ [last], else: events),
         parser}
    end)
    |> Stream.take_while(&(&1 != last))
  end

  defp with_options(opts, schema, fun) do
    options = Options.read!(opts, schema)
    Result.public(fun.(options), options.errors)
  end
end
