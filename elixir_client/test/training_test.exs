defmodule Tokenizers.TrainerTest do
  use ExUnit.Case

  import Pytok.Helpers

  alias Tokenizers.{Model, PreTokenizer, Tokenizer, Trainer}

  @moduletag :tmp_dir

  defp blank(module) do
    {:ok, model} = module.empty()
    {:ok, tokenizer} = Tokenizer.init(model)
    Tokenizer.set_pre_tokenizer(tokenizer, PreTokenizer.whitespace())
  end

  test "each trainer learns a frequent word", %{tmp_dir: folder} do
    corpus = write!(folder, "corpus", String.duplicate("low lower lowest low\n", 30))

    for {module, name} <- [
          {Model.BPE, :bpe},
          {Model.WordPiece, :wordpiece},
          {Model.WordLevel, :wordlevel},
          {Model.Unigram, :unigram}
        ] do
      {:ok, trainer} =
        apply(Trainer, name, [[vocab_size: 40, special_tokens: ["<s>"], show_progress: false]])

      assert %{"vocab_size" => 40, "special_tokens" => 1} = Trainer.info(trainer)

      {:ok, trained} =
        Tokenizer.train_from_files(blank(module), [corpus], trainer: trainer, progress: self())

      assert [0, low] = ids(trained, "<s>low")
      assert Tokenizer.decode(trained, [0, low]) == {:ok, "low"}
      assert_received {:pytok_progress, %{stage: :count, done: 630, total: 630}}
    end
  end

  test "a progress function that raises leaves no message behind", %{tmp_dir: folder} do
    train = fn ->
      Tokenizer.train_from_files(blank(Model.BPE), [write!(folder, "c", "ab")],
        progress: fn _ -> raise "x" end
      )
    end

    assert_raise RuntimeError, train
    assert Process.info(self(), :messages) == {:messages, []}
  end

  test "errors name the file and the line", %{tmp_dir: folder} do
    train = &Tokenizer.train_from_files(blank(Model.BPE), [&1])

    assert train.(missing = Path.join(folder, "no")) ==
             {:error, "#{missing}: No such file or directory"}

    assert train.(bad = write!(folder, "bad", <<"a\n", 255>>)) ==
             {:error, "#{bad}: line 2 is not valid UTF-8"}

    {:ok, trainer} = Trainer.unigram()

    assert {:error, "a Unigram trainer can't" <> _} =
             Tokenizer.train_from_files(blank(Model.BPE), [bad], trainer: trainer)
  end

  test "training has no deadline, leaves the pool free, and ends with its caller", %{
    tmp_dir: folder
  } do
    {backtracking, text} = endless()
    pid_file = Path.join(folder, "pid")

    pool =
      start_pool(
        timeout: 1,
        stuck_after: 300,
        python: script!(folder, ~s(echo $$ > '#{pid_file}'; exec '#{python()}' "$@"))
      )

    [serving] = os_pids(pool)
    {test, corpus} = {self(), write!(folder, "corpus", "a\n" <> text)}

    caller =
      spawn(fn ->
        Tokenizer.train_from_files(Pytok.on_pool(backtracking, pool), [corpus], progress: test)
      end)

    assert_receive {:pytok_progress, _}
    training = pid_file |> File.read!() |> String.trim()

    Process.sleep(600)
    assert Pytok.count(Pytok.on_pool(letters(), pool), "a", timeout: 10_000) == {:ok, 1}
    assert Process.alive?(caller) and running?(training) and training != "#{serving}"
    Process.exit(caller, :kill)
    eventually(fn -> not running?(training) end)
  end

  test "a retrained tokenizer names its special tokens by their new ids", %{tmp_dir: folder} do
    path = write!(folder, "ferries.txt", "the ferry leaves at dawn\n")

    roberta =
      Tokenizer.set_padding(published("FacebookAI/roberta-base"), pad_id: 1, pad_to_multiple_of: 8)

    {:ok, trained} = Tokenizer.train_from_files(roberta, [path])
    ids = ids(trained, "the ferry")
    assert Tokenizer.decode(trained, ids, false) == {:ok, "<s>the ferry</s><pad><pad><pad><pad>"}
  end

  test "an added token gives up an id that a new model uses" do
    {:ok, model} = Tokenizers.Model.WordLevel.init(%{"<unk>" => 0, "a" => 1, "b" => 2, "c" => 3})
    tokenizer = letters() |> Tokenizer.add_tokens(["x"]) |> Tokenizer.set_model(model)
    assert {ids(tokenizer, "c x"), Tokenizer.token_to_id(tokenizer, "x")} == {[3, 4], 4}
  end
end
