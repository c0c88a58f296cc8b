defmodule Pytok.Chat.Call do
  @moduledoc false
  # Sends a chat to a worker, and logs the losses that it reports.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Chat.Json
  alias Pytok.Definition.Value
  alias Pytok.Pool.Directory
  alias Pytok.Support.Warnings

  @terms [:tools, :documents, :variables]
  # Version 0.2 has none of these, and with these values a worker of it may stand in.
  @later_options %{adapt: [true, false], on_loss: [:warn, :ignore]}

  @doc "Runs one of the operations that take a tokenizer, its templates, messages and options."
  @spec run(Pytok.tokenizer(), atom(), term(), map(), list()) :: Result.t(term())
  def run(tokenizer, operation, messages, options, more_arguments) do
    tokenizer = Value.of(tokenizer)
    config = Directory.config(tokenizer.pool)
    deadline = Client.deadline(options.timeout || config.timeout)
    # The worker reads no clock, so that a retry gives the same prompt.
    now = options.now || NaiveDateTime.local_now()
    terms = [messages: messages, now: now] ++ Enum.to_list(Map.take(options, @terms))
    options = Map.drop(options, [:timeout, :errors])

    send = fn options, more_arguments, long_integers? ->
      with {:ok, converted} <- Json.convert(terms, config, long_integers?) do
        {messages, converted} = Keyword.pop!(converted, :messages)
        arguments = model(tokenizer) ++ [messages, Enum.into(converted, options) | more_arguments]
        Value.call(tokenizer, operation, arguments, Client.time_left(deadline))
      end
    end

    case send.(options, more_arguments ++ [true], true) do
      {:ok, [value, notices]} ->
        for [subject, text] <- notices, do: Warnings.log_once({__MODULE__, subject}, text)
        {:ok, value}

      error ->
        # During an upgrade, all the nodes that run the pool may still be of version 0.2.
        if Result.unsupported?(error) and needs_nothing_later?(options),
          do: send.(Map.drop(options, Map.keys(@later_options)), more_arguments, false),
          else: error
    end
  end

  defp needs_nothing_later?(options),
    do: Enum.all?(@later_options, fn {name, values} -> options[name] in values end)

  defp model(tokenizer) do
    config = Value.config(tokenizer)
    templates = config["chat_templates"] || %{}
    [config["tokens"] || %{}, Map.new(templates, fn {name, source} -> {name, {:bin, source}} end)]
  end
end
