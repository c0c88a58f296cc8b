defmodule Pytok.Chat.Fitting do
  @moduledoc false
  # `Pytok.Chat.fit/3`. A worker gets the latest messages and the system messages before them, and
  # asks for earlier ones if it needs them. So a long history costs little more than a short one.

  alias Pytok.Call.Result
  alias Pytok.Chat.{Call, Fields, Json}
  alias Pytok.Support.Options

  @plan [
    max_tool_tokens: {:positive, nil},
    shorten: {:boolean, false},
    marker: {:string, nil},
    step: {:positive, nil}
  ]

  @spec schema() :: Options.schema()
  def schema, do: [{:max_tokens, {:count, nil}} | @plan]

  @spec run(Pytok.tokenizer(), term(), map()) :: Result.t(Pytok.Chat.fitted(term()))
  def run(tokenizer, messages, options) do
    {max_tokens, options} = Map.pop!(options, :max_tokens)
    Options.check!(max_tokens, :count, ":max_tokens")
    {plan, options} = Map.split(options, Keyword.keys(@plan))
    plan = Map.filter(plan, &elem(&1, 1))
    call = Call.new(tokenizer, options)
    result = start(call, messages, max_tokens, plan)

    if plan == %{} and Call.older_worker_would_do?(call, result) do
      Call.request_of_older_worker(call, :chat_fit, messages, [max_tokens])
      |> Result.map(&(&1 ++ [%{}]))
    else
      result
    end
    |> Result.map(&fitted(messages, &1))
  end

  # The first try sends the last 32 messages, and one more for each 32 tokens of the budget, as
  # `first_to_read` in fitting.py does.
  defp start(call, messages, max_tokens, plan) when length(messages) >= 0,
    do:
      from(max(length(messages) - 32 - div(max_tokens, 32), 0), call, messages, max_tokens, plan)

  defp start(call, no_list, max_tokens, _plan),
    do: Call.request(call, :chat_fit, no_list, [max_tokens, true])

  defp from(first, call, messages, max_tokens, plan) do
    sent =
      for {message, index} = indexed <- Enum.with_index(messages),
          index >= first or instruction?(message),
          do: indexed

    arguments = [max_tokens, true, plan, Enum.map(sent, &elem(&1, 1))]

    with {:ok, earlier} when is_integer(earlier) <-
           Call.request(call, :chat_fit, Json.some(sent), arguments),
         do: from(earlier, call, messages, max_tokens, plan)
  end

  # Whether this is a system or developer message. It runs for every message of a long history, so
  # the first clause decides the usual ones without `Fields.get/2`.
  defp instruction?(%{role: role} = message)
       when role in ["user", "assistant", :user, :assistant] and not is_struct(message),
       do: false

  defp instruction?(message) do
    case Fields.get(message, "role") do
      role when role in ["user", "assistant", "tool", :user, :assistant, :tool] ->
        false

      role when is_binary(role) or is_atom(role) ->
        String.downcase("#{role}", :ascii) in ~w(system developer)

      _other ->
        false
    end
  end

  defp fitted(messages, [kept, tokens, edits]) do
    by_index = List.to_tuple(messages)

    edited =
      for index <- kept do
        for [path, text] <- Map.get(edits, index, []), reduce: elem(by_index, index) do
          message -> Fields.edit(message, path, text)
        end
      end

    %{
      messages: edited,
      tokens: tokens,
      dropped: :ordsets.subtract(Enum.to_list(0..(tuple_size(by_index) - 1)), kept),
      shortened: edits |> Map.keys() |> Enum.sort()
    }
  end
end
