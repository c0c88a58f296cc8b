defmodule Pytok.ChatHistoryTest do
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Pytok.{Chat, Error}
  alias Pytok.Rows.{Call, Post}

  @plain "{% for m in messages %}{{ m.role + ':' + m.content }}; {% endfor %}"
  @question %{role: :user, content: "Q"}

  defp calling(arguments),
    do: %{
      role: :assistant,
      content: nil,
      tool_calls: [%{function: %{name: "f", arguments: arguments}}]
    }

  test "a history is adapted, unless that is turned off" do
    messages = [
      %{role: :developer, content: "R"},
      %{role: "human", content: [%{type: :text, text: "Q"}]}
    ]

    assert Chat.render(letters(), messages, jinja: @plain) == {:ok, "system:R; user:Q; "}

    assert {:error, %Error{kind: :template, details: %{line: 1}}} =
             Chat.render(letters(), messages, jinja: @plain, adapt: false, errors: :struct)
  end

  test "a loss is logged once by many callers, or is an error, or is ignored" do
    jinja = @plain <> "#{System.unique_integer()}"
    messages = [@question, calling(%{secret: "secret"})]
    count = &Chat.count!(letters(), messages, [jinja: jinja] ++ &1)

    warnings = fn log ->
      length(String.split(log, "a tool call in the message at index 1")) - 1
    end

    assert warnings.(capture_log(fn -> count.(on_loss: :ignore) end)) == 0

    log =
      capture_log(fn -> 1..20 |> Task.async_stream(fn _ -> count.([]) end) |> Stream.run() end)

    assert warnings.(log) == 1
    refute log =~ "secret"

    assert %Error{kind: :lost, details: %{lost: :call, index: 1}} =
             assert_raise(Error, fn -> count.(on_loss: :error) end)
  end

  test "a struct gives the fields that it names, and fit gives it back" do
    posts = [
      %Post{id: 1, sender: :user, body: "a a a a"},
      %Post{id: 2, sender: :user, body: "b"},
      %Post{id: 3, sender: :assistant, body: "", tool_calls: [%Call{tool: "f", input: %{x: 1}}]}
    ]

    assert Chat.render!(letters(), posts, jinja: "{{ messages[2] | tojson }}", on_loss: :ignore) ==
             ~s({"content": "", "role": "assistant", ) <>
               ~s("tool_calls": [{"function": {"name": "f", "arguments": {"x": 1}}}]})

    fitted = Chat.fit!(letters(), posts, jinja: @plain, max_tokens: 2, on_loss: :ignore)
    assert fitted.messages == tl(posts)
  end

  test "deriving with a field that the struct lacks is an error" do
    code = "defmodule Lacking do @derive {Pytok.Chat.Message, role: :sender}; defstruct [:a] end"
    assert_raise ArgumentError, ~r/name a field of Lacking/, fn -> Code.eval_string(code) end
  end

  test "integers of any size and half an emoji reach the prompt" do
    jinja = "{{ messages[0].tool_calls[0].function.arguments.a }}"

    for n <- [2 ** 64 - 1, 2 ** 64, -(2 ** 63) - 1, 2 ** 127, -(2 ** 127), 10 ** 100],
        do: assert(Chat.render!(letters(), [calling(%{a: n})], jinja: jinja) == "#{n}")

    assert Chat.render!(letters(), [calling(~S({"a":"\ud83d"}))], jinja: jinja) == "\uFFFD"
  end

  test "each function gives its errors as structs, and has a twin that raises them" do
    for {messages, opts, kind, details} <- [
          {[@question, %{content: {1, 2, 3}}], [], :invalid_input, %{index: 1}},
          {[@question, %{content: <<255>>}], [], :invalid_input, %{index: 1}},
          {[@question], [jinja: "{% if %}"], :template, %{line: 1}},
          {[@question], [jinja: nil], :template, %{}},
          {[@question], [tools: [%{name: "f"}], on_loss: :error], :lost, %{lost: :tools}}
        ],
        name <- [:render, :encode, :encode_with_mask, :count, :fit] do
      jinja = "{% generation %}#{@plain}{% endgeneration %}"

      opts =
        Keyword.merge([jinja: jinja] ++ if(name == :fit, do: [max_tokens: 9], else: []), opts)

      assert {:error, reason} = apply(Chat, name, [letters(), messages, opts])
      assert {:error, error} = apply(Chat, name, [letters(), messages, [errors: :struct] ++ opts])

      assert {error.kind, error.reason, Map.take(error.details, Map.keys(details))} ==
               {kind, reason, details}

      assert assert_raise(Error, fn -> apply(Chat, :"#{name}!", [letters(), messages, opts]) end) ==
               error
    end

    assert {:error, %Error{kind: :too_long, details: %{tokens: 1, max_tokens: 0}}} =
             Chat.fit(letters(), [@question], jinja: @plain, max_tokens: 0, errors: :struct)
  end
end
