defmodule Pytok.ChatFittingTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Chat
  alias Pytok.Rows.Post

  @jinja "{% for m in messages %}{{ m.content | tojson }}{{ m.output }}{{ m.tool_calls | length }}\n{% endfor %}"
  @opts [jinja: @jinja, on_loss: :ignore]

  defp words(count), do: Enum.map_join(1..count, " ", &"word#{&1}")

  defp exchange(id, result) do
    [
      %{role: :assistant, content: "", tool_calls: [%{id: id, function: %{name: "f"}}]},
      %{role: :tool, tool_call_id: id, content: result}
    ]
  end

  test "any agent's history fits, keeps its calls with their results, and then stays as it is" do
    :rand.seed(:exsss, 24)

    for _ <- 1..20 do
      turns =
        for turn <- 1..:rand.uniform(40) do
          calls =
            for n <- 1..:rand.uniform(6), do: exchange("#{turn}.#{n}", words(:rand.uniform(300)))

          [%{role: :user, content: words(:rand.uniform(40))} | calls]
        end

      messages = List.flatten([%{"role" => "Developer", "content" => "Be brief."} | turns])
      budget = 200 + :rand.uniform(2000)
      opts = [max_tokens: budget, shorten: true, step: Enum.random([nil, 300])] ++ @opts
      fitted = Chat.fit!(gpt2(), messages, opts)

      assert fitted.tokens <= budget and
               Chat.count!(gpt2(), fitted.messages, @opts) == fitted.tokens

      assert fitted.shortened == [] or fitted.tokens >= 0.9 * budget

      own =
        for {message, index} <- Enum.with_index(messages),
            index not in fitted.dropped,
            do: {message, index}

      assert fitted.shortened ==
               for(
                 {{message, index}, kept} <- Enum.zip(own, fitted.messages),
                 kept != message,
                 do: index
               )

      assert hd(fitted.messages) == hd(messages)

      assert for(%{tool_calls: [call]} <- fitted.messages, do: call.id) ==
               for(%{tool_call_id: id} <- fitted.messages, do: id)

      assert Chat.fit!(gpt2(), fitted.messages, opts) == %{fitted | dropped: [], shortened: []}
    end
  end

  test "a shortened message is a copy in the caller's own shape" do
    {long, short} = {"a b c d e f g h", "a b~ g h"}
    part = &%{type: :text, text: &1}
    ordered = &%{__struct__: Jason.OrderedObject, values: [{"role", "tool"}, {"content", &1}]}

    for {given, expected} <- [
          {%{"role" => "tool", "content" => long, 7 => :x},
           %{"role" => "tool", "content" => short, 7 => :x}},
          {[role: :tool, content: long], [role: :tool, content: short]},
          {ordered.(long), ordered.(short)},
          {%Post{id: long, sender: :tool, body: long},
           %Post{id: long, sender: :tool, body: short}},
          {%{role: :tool, content: [part.("a b c d"), part.("e f g h")]},
           %{role: :tool, content: [part.(short)]}},
          {%{type: "function_call_output", content: "", output: long},
           %{type: "function_call_output", content: "", output: short}}
        ] do
      fitted =
        Chat.fit!(gpt2(), [given], [max_tokens: 99, max_tool_tokens: 5, marker: "~"] ++ @opts)

      assert {fitted.messages, fitted.shortened} == {[expected], [0]}
    end
  end

  test "of a long history only the latest messages and the system messages are read" do
    rules = [%Post{sender: :system, body: "R"}, [role: "developer", content: "S"]]
    unreadable = %{role: :user, content: self()}
    messages = [unreadable | rules] ++ List.duplicate(%{role: :user, content: "a"}, 5000)
    fitted = Chat.fit!(gpt2(), messages, [max_tokens: 3000] ++ @opts)
    assert Enum.take(fitted.messages, 2) == rules and fitted.tokens in 2990..3000
    assert length(fitted.dropped) + length(fitted.messages) == 5003

    assert {:error, "messages[5003]" <> _} =
             Chat.fit(gpt2(), messages ++ [unreadable], [max_tokens: 99] ++ @opts)

    assert {:error, "messages: expected a list" <> _} =
             Chat.fit(gpt2(), "Hi", [max_tokens: 99] ++ @opts)
  end

  test "truncate keeps both ends of a text of any length" do
    for count <- [50, 50_000] do
      kept = Pytok.truncate!(gpt2(), words(count), max_tokens: 20, keep: :both)
      assert ["word1 " <> _, tail] = String.split(kept, "\n[…]\n")
      assert String.ends_with?(tail, "word#{count}") and Pytok.count!(gpt2(), kept) in 18..20
    end

    assert Pytok.truncate(gpt2(), "a b c d", max_tokens: 3, keep: :end, marker: "~") ==
             {:ok, "~ c d"}
  end
end
