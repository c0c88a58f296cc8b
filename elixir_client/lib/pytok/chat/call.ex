defmodule Pytok.Chat.Call do
  @moduledoc false
  # Sends a chat to a worker, and logs the losses that it reports.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Chat.Json
  alias Pytok.Definition.Value
  alias Pytok.Pool.Directory
  alias Pytok.Support.Warnings

  @name {:or, [:string, :atom]}
  @schema [
    Result.errors_option(),
    adapt: {:boolean, true},
    image_tokens: {:count, nil},
    on_loss: {{:in, [:warn, :error, :ignore]}, :warn},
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

  @terms [:tools, :documents, :variables]
  # Version 0.2 lacks these options. A call may still go to one of its workers, without them, if each
  # has one of the values listed here.
  @later_options %{adapt: [true, false], on_loss: [:warn, :ignore], image_tokens: [nil]}

  @enforce_keys [:tokenizer, :config, :deadline, :options]
  defstruct @enforce_keys

  @type t :: %__MODULE__{}

  @doc "The options of every chat function, for `Pytok.Support.Options`."
  @spec schema() :: Pytok.Support.Options.schema()
  def schema, do: @schema

  @doc "One call's tokenizer and options. All its requests share one deadline and one `:now`."
  @spec new(Pytok.tokenizer(), map()) :: t()
  def new(tokenizer, options) do
    tokenizer = Value.of(tokenizer)
    config = Directory.config(tokenizer.pool)
    # The worker reads no clock, so that a retry gives the same prompt.
    options = %{options | now: options.now || NaiveDateTime.local_now()}

    %__MODULE__{
      tokenizer: tokenizer,
      config: config,
      deadline: Client.deadline(options.timeout || config.timeout),
      options: Map.drop(options, [:timeout, :errors])
    }
  end

  @doc "Runs an operation, and repeats it in version 0.2's form if the worker that got it is that old."
  @spec run(Pytok.tokenizer(), atom(), term(), map(), list()) :: Result.t(term())
  def run(tokenizer, operation, messages, options, arguments) do
    call = new(tokenizer, options)
    result = request(call, operation, messages, arguments ++ [true])

    if older_worker_would_do?(call, result),
      do: request_of_older_worker(call, operation, messages, arguments),
      else: result
  end

  @doc """
  Sends one request, and logs the losses that the worker reports.

  `arguments` go after the options. They must include the `true` that asks for those reports.
  """
  @spec request(t(), atom(), term(), list()) :: Result.t(term())
  def request(call, operation, messages, arguments) do
    with {:ok, [value, notices]} <- ask(call, operation, messages, arguments, true) do
      for [subject, text] <- notices, do: Warnings.log_once({__MODULE__, subject}, text)
      {:ok, value}
    end
  end

  @doc "Runs an operation that has the model's generation config in place of messages."
  @spec about_replies(t(), atom(), list()) :: Result.t(term())
  def about_replies(call, operation, arguments),
    do: ask(call, operation, Value.generation_config(call.tokenizer), arguments, true)

  @spec older_worker_would_do?(t(), Result.t(term())) :: boolean()
  def older_worker_would_do?(call, result) do
    Result.unsupported?(result) and
      Enum.all?(@later_options, fn {name, values} -> call.options[name] in values end)
  end

  @spec request_of_older_worker(t(), atom(), term(), list()) :: Result.t(term())
  def request_of_older_worker(call, operation, messages, arguments) do
    options = Map.drop(call.options, Map.keys(@later_options))
    ask(%{call | options: options}, operation, messages, arguments, false)
  end

  defp ask(%{options: options} = call, operation, messages, arguments, long_integers?) do
    terms = [messages: messages, now: options.now] ++ Enum.to_list(Map.take(options, @terms))

    with {:ok, converted} <- Json.convert(terms, call.config, long_integers?) do
      {messages, converted} = Keyword.pop!(converted, :messages)
      arguments = model(call.tokenizer) ++ [messages, Enum.into(converted, options) | arguments]
      Value.call(call.tokenizer, operation, arguments, Client.time_left(call.deadline))
    end
  end

  defp model(tokenizer) do
    config = Value.config(tokenizer)
    templates = config["chat_templates"] || %{}
    [config["tokens"] || %{}, Map.new(templates, fn {name, source} -> {name, {:bin, source}} end)]
  end
end
