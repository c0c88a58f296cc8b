defmodule Pytok.ChunksTest do
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Tokenizers.Tokenizer

  @guide "# Über\r\nA port.\r\n\r\n## Ferry\r\n```\r\n# no\r\n```\r\n"

  test "Markdown chunks have their headings, also through Bumblebee's struct" do
    assert {:ok, [first, second]} =
             Pytok.chunk(%{native_tokenizer: bert()}, @guide, max_tokens: 14, format: :markdown)

    assert first ==
             %{
               text: "# Über\r\nA port.\r\n\r\n",
               start: 0,
               stop: 20,
               tokens: 7,
               headings: ["Über"]
             }

    assert second.headings == ["Über", "Ferry"]
    assert first.text <> second.text == @guide
  end

  test "a line wrap is no sentence end in prose" do
    text = "The ferry leaves at dawn. It calls at\nthree islands on the way."
    {:ok, chunks} = Pytok.chunk(bert(), text, max_tokens: 11, format: :prose)
    assert [%{text: "The ferry leaves at dawn. ", headings: []}, _] = chunks
  end

  test "a list large enough to spread gives what each text gives alone" do
    texts = for n <- 0..11, do: String.duplicate(@guide, 30 * n)

    for format <- [nil, :markdown, :code] do
      options = [max_tokens: 40, overlap: 5, format: format]
      alone = for text <- texts, do: elem(Pytok.chunk(bert(), text, options), 1)
      assert Pytok.chunk(bert(), texts, options) == {:ok, alone}
    end

    assert Pytok.chunk(bert(), [], max_tokens: 9) == {:ok, []}
  end

  test "a prefix counts, and is no part of the text" do
    assert {:ok, [%{text: "a b ", tokens: 6}, %{text: "c", tokens: 5}]} =
             Pytok.chunk(bert(), "a b c", max_tokens: 6, prefix: "passage: ")

    assert {:error, "max_tokens is 4, which leaves no room" <> _} =
             Pytok.chunk(bert(), "a", max_tokens: 4, prefix: "passage: ")
  end

  test "max_tokens defaults to the model's length" do
    {:ok, tokenizer} = Pytok.load("google-bert/bert-base-uncased")
    assert {:ok, [%{tokens: 512}, _]} = Pytok.chunk(tokenizer, String.duplicate("a ", 600))
  end

  test "max_tokens defaults to Bumblebee's length, and is asked for if there is no length" do
    assert {:ok, [%{tokens: 4}, %{tokens: 3}]} =
             Pytok.chunk(%{native_tokenizer: bert(), length: 4}, "a b c")

    assert {:error, "max_tokens is required" <> _} = Pytok.chunk(bert(), "a")
  end

  test "a bad input is named" do
    options = [max_tokens: 9, format: :prose, special_tokens: :error]
    assert {:error, message} = Pytok.chunk(bert(), ["a", "b [SEP]"], options)
    assert message =~ "index 1"
    assert {:error, "text is not valid UTF-8" <> _} = Pytok.chunk(bert(), ["a", <<255>>], options)
    assert {:error, "the text must be a string"} = Pytok.chunk(bert(), [{"a", "b"}], options)
    assert_raise ArgumentError, ~r/:markdown/, fn -> Pytok.chunk(bert(), "a", format: :html) end
  end

  test "truncation below the budget gets one warning" do
    tokenizer = Tokenizer.set_truncation(bert(), max_length: 37)
    log = &capture_log(fn -> Pytok.chunk(tokenizer, "a", max_tokens: &1) end)
    refute log.(37) =~ "truncates to 37"
    assert log.(38) =~ "truncates to 37"
    refute log.(38) =~ "truncates to 37"
  end

  test "Markdown that the parser has no room for is refused, and the worker lives" do
    pool = start_pool(size: 1, max_worker_bytes: 300_000_000)
    workers = os_pids(pool)
    options = [max_tokens: 512, format: :markdown, errors: :struct]
    chunk = &Pytok.chunk(Pytok.on_pool(bert(), pool), String.duplicate("a\n", &1), options)
    assert {:error, %{details: %{limit: :max_text_bytes}}} = chunk.(9_000_000)
    assert {:error, %{details: %{limit: :max_worker_bytes}}} = chunk.(4_000_000)
    assert {:ok, [_, _]} = chunk.(1000)
    assert os_pids(pool) == workers
  end
end
