defmodule Pytok.BatchAnswerTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.{PostProcessor, Tokenizer}

  test "each encoding of a batch is that of its input alone, whichever input is first" do
    inputs = [
      "",
      "Oban",
      String.duplicate("to Oban ", 12),
      String.duplicate("a ", 6000),
      {"a", "b"}
    ]

    roberta = PostProcessor.roberta({"[SEP]", 102}, {"[CLS]", 101})

    for tokenizer <- [gpt2(), bert(), Tokenizer.set_post_processor(bert(), roberta)],
        tokenizer <- [tokenizer, Tokenizer.set_truncation(tokenizer, max_length: 16)],
        opts <- [[], [add_special_tokens: false]],
        first <- inputs do
      batch = [first | inputs ++ inputs]
      alone = Enum.map(batch, &encode!(tokenizer, &1, opts))
      assert Tokenizer.encode_batch(tokenizer, batch, opts) == {:ok, alone}
    end
  end

  test "an encoding doesn't keep the rest of its batch's reply alive" do
    {:ok, encodings} =
      Tokenizer.encode_batch(gpt2(), List.duplicate("To Oban by the old road", 99))

    for %{stretches: [%{source: run}]} <- encodings,
        do: assert(:binary.referenced_byte_size(run) < 2 * byte_size(run))
  end
end
