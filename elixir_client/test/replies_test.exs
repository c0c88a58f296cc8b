defmodule Pytok.RepliesTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Chat
  alias Pytok.Chat.Parser
  alias Tokenizers.Tokenizer

  @jinja """
  {% for m in messages %}<|{{ m.role }}|>\
  {% if m.reasoning_content %}<muse>{{ m.reasoning_content }}</muse>{% endif %}{{ m.content }}\
  {% for c in m.tool_calls %}<act>{{ c.function | tojson }}</act>{% endfor %}<|over|>{% endfor %}\
  {{ '<|assistant|>' + ('<muse>' if muse else '') if add_generation_prompt }}\
  """
  @opts [jinja: @jinja, tools: [%{type: "function", function: %{name: "tide"}}]]
  @call ~s(<act>{"name": "tide", "arguments": {"port": "Oban"}}</act>)
  @tags ~w(<muse> </muse> <act> </act> <|over|> <|assistant|>)

  defp tagged(tokenizer), do: Tokenizer.add_special_tokens(tokenizer, @tags)
  defp own_ids(tokenizer, text), do: ids(tokenizer, text, add_special_tokens: false)

  defp without_ids(reply),
    do: update_in(reply.message.tool_calls, fn calls -> Enum.map(calls, &%{&1 | id: nil}) end)

  test "a reply is read from ids and from text, and goes back into the history" do
    tokenizer = tagged(gpt2())
    question = %{role: :user, content: "When?"}
    opts = [add_generation_prompt: true, variables: %{muse: true}, on_loss: :ignore] ++ @opts
    prompt = Chat.encode!(tokenizer, [question], opts)
    big = Enum.map([2 ** 64, -(2 ** 63) - 1, 2 ** 120, 2 ** 4000], &to_string/1)
    other = ~s(<act>{"name": "tide", "arguments": {"n": [#{Enum.join(big, ",")}]}}</act>)
    text = "Hm.\n</muse>\nOk.#{@call}#{other}<act>{\"name\": \"rm\"}</act><act>{<|over|>junk"

    for given <- [text, own_ids(tokenizer, text)] do
      assert {:ok, %{message: message, finish: :tool_calls, invalid: invalid}} =
               Chat.parse(tokenizer, given, [prompt: prompt] ++ @opts)

      assert %{role: "assistant", content: "Ok.", reasoning_content: "Hm."} = message
      assert [first, %{function: %{arguments: %{"n" => numbers}}}] = message.tool_calls
      assert first.function == %{name: "tide", arguments: %{"port" => "Oban"}}
      assert first.id =~ ~r/\A[a-zA-Z0-9]{9}\z/ and Enum.map(numbers, &to_string/1) == big

      assert invalid == [
               %{text: ~s(<act>{"name": "rm"}</act>), reason: :unknown_tool},
               %{text: "<act>{", reason: :cut}
             ]

      assert Chat.render!(tokenizer, [question, message], jinja: @jinja, on_loss: :error) =~
               "Oban"
    end

    assert Chat.stop_ids!(tokenizer, opts) == own_ids(tokenizer, "<|over|>")
  end

  test "a stream gives what parse gives, however it is split and whatever the decoder" do
    :rand.seed(:exsss, 25)

    long =
      ~s(<act>{"name": "tide", "arguments": {"x": "#{String.duplicate("é }> ", 300)}"}}</act>)

    parts = [@call, long, "\n", " a <b> E", "ND", " 船 👩‍🚀", " word" | @tags -- ["<|over|>"]]

    for plain <- [gpt2(), bert(), published("FacebookAI/xlm-roberta-base")], _ <- 1..12 do
      tokenizer = tagged(plain)
      text = Enum.map_join(1..12, fn _ -> Enum.random(parts) end) <> "<|over|> junk"
      opts = [stop: ["END"]] ++ @opts
      size = Enum.random([1, 1, 3])
      bytes = text |> :binary.bin_to_list() |> Enum.chunk_every(size + 1)
      ids = own_ids(tokenizer, text)

      for {whole, pieces} <- [
            {text, Enum.map(bytes, &:binary.list_to_bin/1)},
            {ids, if(size == 1, do: ids, else: Enum.chunk_every(ids, size))}
          ] do
        events = tokenizer |> Chat.stream(pieces, opts) |> Enum.to_list()
        assert {:done, %{message: message} = reply} = List.last(events)
        assert without_ids(reply) == without_ids(Chat.parse!(tokenizer, whole, opts))
        assert Enum.join(Keyword.get_values(events, :content)) == message.content
        assert Enum.join(Keyword.get_values(events, :reasoning)) == "#{message.reasoning_content}"
        assert Keyword.get_values(events, :tool_call) == message.tool_calls
        assert Enum.all?(for {_, text} when is_binary(text) <- events, do: String.valid?(text))
      end
    end
  end

  test "a long call comes with its closer, and the stream ends with the turn" do
    tokenizer = tagged(gpt2())
    call = String.replace(@call, "Oban", String.duplicate("far away ", 2000))
    parser = Parser.new!(tokenizer, @opts)

    {events, parser} =
      Enum.flat_map_reduce(own_ids(tokenizer, call), parser, &Parser.feed!(&2, &1))

    assert [tool_call: _] = events
    refute Parser.ended?(parser)

    pieces = Stream.concat(["Hi", "<|over|>"], Stream.repeatedly(fn -> flunk("read on") end))
    assert [content: "Hi", done: _] = Enum.to_list(Chat.stream(tokenizer, pieces, @opts))
  end

  test "a parser outlives its worker, and its process" do
    pool = start_pool(size: 1)
    tokenizer = %{tagged(gpt2()) | pool: pool}
    {first, second} = tokenizer |> own_ids("Ok" <> @call) |> Enum.split(9)
    {[content: "Ok"], parser} = tokenizer |> Parser.new!(@opts) |> Parser.feed!(first)
    for os_pid <- os_pids(pool), do: signal(os_pid, "KILL")
    stored = :erlang.term_to_binary(parser)
    assert {[tool_call: call], parser} = Parser.feed!(:erlang.binary_to_term(stored), second)
    assert [done: %{message: %{tool_calls: [^call]}}] = Parser.finish!(parser)
  end

  test "finish says why a reply ended" do
    finish = &Chat.parse!(gpt2(), &1, &2 ++ @opts).finish
    assert {finish.("Hi", []), finish.("Hi", finish: "length")} == {:stop, :length}

    assert {finish.([], []), finish.([17], []), finish.(17, finish: :stop)} ==
             {:length, :length, :stop}

    assert [done: %{finish: :length}] =
             Parser.finish!(Parser.new!(gpt2(), @opts), finish: :length)
  end

  @tag :tmp_dir
  test "the generation config's ids stop a reply, and are saved", %{tmp_dir: folder} do
    config = ~s({"eos_token_id": [13, 11], "top_k": 20})
    write!(folder, "generation_config.json", config)
    {:ok, _} = Tokenizer.save(gpt2(), Path.join(folder, "tokenizer.json"))
    {:ok, saved} = Pytok.save(Pytok.load!(folder), Path.join(folder, "saved"))
    assert File.read!(Path.join(saved, "generation_config.json")) == config

    tokenizer = Pytok.load!(saved)
    assert Chat.stop_ids(tokenizer) == {:ok, [13, 11]}

    events =
      tokenizer |> Chat.stream(own_ids(tokenizer, "One two, three"), @opts) |> Enum.to_list()

    assert %{message: %{content: "One two"}, finish: :stop} = events[:done]
  end

  test "mistakes are named" do
    no_calls = [jinja: "{{ messages[0].content }}", tools: @opts[:tools], errors: :struct]
    assert {:error, %Pytok.Error{kind: :template}} = Chat.parse(gpt2(), "Hi", no_calls)
    assert {:error, "the tokenizer has no chat template" <> _} = Chat.parse(gpt2(), "Hi")
    assert {:error, "expected text, an id or" <> _} = Chat.parse(gpt2(), %{}, @opts)
    assert {:error, "stop: expected" <> _} = Chat.parse(gpt2(), "Hi", [stop: [""]] ++ @opts)

    assert_raise Pytok.Error, ~r/either ids or text/, fn ->
      gpt2() |> Chat.stream(["Hi", 1], @opts) |> Stream.run()
    end
  end

  test "a parser from new! gives errors as its options ask" do
    assert {:error, "expected text" <> _} = Parser.feed(Parser.new!(gpt2(), @opts), %{})
    parser = Parser.new!(gpt2(), [errors: :struct] ++ @opts)
    assert {:error, %Pytok.Error{}} = Parser.feed(parser, %{})
  end
end
