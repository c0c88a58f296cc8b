defmodule Pytok.Chat do
  @moduledoc ~S"""
  Turns messages into a model's prompt with its own chat template, as `apply_chat_template` of
  transformers does.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> messages = [%{role: "system", content: "Be brief."}, %{role: :user, content: "Hi"}]
      iex> Pytok.Chat.render(tokenizer, messages)
      {:ok, "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n"}
      iex> Pytok.Chat.count(tokenizer, messages, add_generation_prompt: true)
      {:ok, 18}

  Keys and roles may be atoms or strings. An object is a map, whose keys are sorted, or a list of
  `{key, value}` pairs or a `Jason.OrderedObject`, which keep their order. Content may be a list of
  parts, and a tool call's arguments may be JSON text.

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
    * `:timeout`

  ## Errors

  A chat that the template refuses gives `{:error, message}` with the template's own words. So
  does a tokenizer with no template, and a template that takes too much time or memory. An unknown
  option raises `ArgumentError`.
  """

  alias Pytok.Call.{Footprint, Result}
  alias Pytok.Chat.Json
  alias Pytok.Definition.Value
  alias Pytok.Encoding.Assembly
  alias Pytok.Pool.Directory
  alias Pytok.Support.Options
  alias Tokenizers.Encoding

  @typedoc "A map, a list of `{key, value}` pairs, or a `Jason.OrderedObject`."
  @type message :: map() | [{atom() | String.t(), term()}]

  @name {:or, [:string, :atom]}
  @schema [
    add_generation_prompt: {:boolean, false},
    continue_final_message: {@name, false},
    tools: {:any, nil},
    documents: {:any, nil},
    template: {@name, nil},
    jinja: {:string, nil},
    variables: {:any, nil},
    now: {{:or, Enum.map([Date, NaiveDateTime, DateTime], &{:struct, &1})}, nil},
    special_tokens: {{:in, [:match, :text, :error]}, :text},
    timeout: {:timeout, nil}
  ]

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
    do:
      tokenizer
      |> call(:chat_render, messages, Options.read!(opts, @schema), [])
      |> Result.plain()

  @doc """
  The prompt's tokens. They have no second BOS, and are never truncated or padded.

  Offsets are bytes of the text that `render/3` gives.
  """
  @spec encode(Pytok.tokenizer(), [message()], keyword()) :: Pytok.result(Encoding.t())
  def encode(tokenizer, messages, opts \\ []),
    do:
      with(
        {:ok, {encoding, nil}} <- encoded(tokenizer, messages, opts, false),
        do: {:ok, encoding}
      )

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
    with {:ok, {encoding, mask}} <- encoded(tokenizer, messages, opts, true),
         do: {:ok, %{encoding: encoding, assistant_mask: :binary.bin_to_list(mask)}}
  end

  defp encoded(tokenizer, messages, opts, masked?) do
    options = Options.read!(opts, @schema)
    limit = Directory.config(Value.of(tokenizer).pool).max_result_bytes

    with {:ok, [stretches, mask]} <- call(tokenizer, :chat_encode, messages, options, [masked?]),
         :ok <- Footprint.check(limit, Footprint.numbers(byte_size(mask || "")), "the mask") do
      {:ok, {Assembly.from_answer(stretches, limit), mask}}
    end
    |> Result.plain()
  end

  @doc """
  The number of tokens of `encode/3`.

  OpenAI publishes no template for its hosted models, so for them this is its published estimate:
  3 tokens for each message, 1 for a name and 3 for the reply, and tools as compact JSON.
  """
  @spec count(Pytok.tokenizer(), [message()], keyword()) :: Pytok.result(non_neg_integer())
  def count(tokenizer, messages, opts \\ []),
    do:
      tokenizer |> call(:chat_count, messages, Options.read!(opts, @schema), []) |> Result.plain()

  @doc """
  Drops the oldest turns until `count/3` is at most `:max_tokens`, which is required.

  A turn is a user's message and all that follows until the next, so a tool call stays with its
  result. The system messages and the last turn always stay, and if they don't fit, the error has
  both numbers. It gives your own messages back, as many as fit, with their count.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> system = %{role: "system", content: "Be brief."}
      iex> old = [%{role: "user", content: "Hi"}, %{role: "assistant", content: "Hello"}]
      iex> last = %{role: "user", content: "Bye"}
      iex> {:ok, fitted} = Pytok.Chat.fit(tokenizer, [system] ++ old ++ [last], max_tokens: 20)
      iex> {fitted.messages == [system, last], fitted.tokens}
      {true, 15}
  """
  @spec fit(Pytok.tokenizer(), [message], keyword()) ::
          Pytok.result(%{messages: [message], tokens: non_neg_integer()})
        when message: message()
  def fit(tokenizer, messages, opts) do
    options = Options.read!(opts, [max_tokens: {:count, nil}] ++ @schema)
    max_tokens = Options.check!(options.max_tokens, :count, ":max_tokens")

    tokenizer
    |> call(:chat_fit, messages, Map.delete(options, :max_tokens), [max_tokens])
    |> Result.map(fn [kept, tokens] ->
      by_index = List.to_tuple(messages)
      %{messages: Enum.map(kept, &elem(by_index, &1)), tokens: tokens}
    end)
    |> Result.plain()
  end

  defp call(tokenizer, operation, messages, options, more_arguments) do
    tokenizer = Value.of(tokenizer)
    {timeout, options} = Map.pop!(options, :timeout)
    # The worker reads no clock, so that a retry gives the same prompt.
    now = options.now || NaiveDateTime.local_now()

    values =
      [messages: messages, now: now] ++
        Enum.to_list(Map.take(options, [:tools, :documents, :variables]))

    with {:ok, converted} <- Json.convert(values, Directory.config(tokenizer.pool)) do
      {messages, converted} = Keyword.pop!(converted, :messages)
      config = Value.config(tokenizer)

      templates =
        Map.new(config["chat_templates"] || %{}, fn {name, source} -> {name, {:bin, source}} end)

      arguments = [config["tokens"] || %{}, templates, messages, Enum.into(converted, options)]
      Value.call(tokenizer, operation, arguments ++ more_arguments, timeout)
    end
  end
end
