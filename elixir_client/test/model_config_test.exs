defmodule Pytok.ModelConfigTest do
  # What a folder's config.json adds. Python's tests have the rules.
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog

  @moduletag :tmp_dir

  defp write_model(folder, size, options) do
    vocab = Enum.map_join(1..size, ",", &~s("#{&1}": #{&1}))
    model = ~s({"type": "WordLevel", "unk_token": "1", "vocab": {#{vocab}}})
    tokenizer = ~s({"model": #{model}, "pre_tokenizer": {"type": "WhitespaceSplit"}})
    File.write!(Path.join(folder, "tokenizer.json"), tokenizer)
    write_options(folder, options)
  end

  defp write_options(folder, options) do
    json = ~s({"tokenizer_class": "PreTrainedTokenizerFast"#{options}})
    File.write!(Path.join(folder, "tokenizer_config.json"), json)
  end

  test "the model's positions bound a row, if its config can be read", %{tmp_dir: folder} do
    write_model(folder, 2, "")
    path = Path.join(folder, "config.json")
    File.ln_s!("nowhere", path)
    assert Pytok.config(Pytok.load!(folder)).max_length == nil
    File.rm!(path)
    File.write!(path, ~s({"model_type": "roberta", "max_position_embeddings": 514}))
    batch = Pytok.tensors!(Pytok.load!(folder), String.duplicate("2 ", 600), pad_token: "1")
    assert batch.shape == {1, 512}
  end

  test "Mistral's pattern is warned of, or fixed", %{tmp_dir: folder} do
    write_model(folder, 100_001, "")
    File.write!(Path.join(folder, "config.json"), ~s({"model_type": "mistral"}))
    {tokenizer, log} = with_log(fn -> Pytok.load!(folder) end)
    assert log =~ "fix_mistral_regex"
    assert Pytok.count!(tokenizer, "12") == 1
    write_options(folder, ~s(, "fix_mistral_regex": true))
    assert Pytok.count!(Pytok.load!(folder), "12") == 2
  end
end
