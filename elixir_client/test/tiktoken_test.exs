defmodule Pytok.TiktokenTest do
  use ExUnit.Case

  import Pytok.Helpers

  alias IREE.Tokenizers.Tokenizer, as: Mirror
  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir

  setup %{tmp_dir: folder}, do: Pytok.WebServer.isolate(folder)

  defmodule Host do
    def request(options) do
      send(self(), {:asked, options[:url]})
      {:ok, %{status: 200, headers: [{"etag", "1"}], body: options[:body]}}
    end
  end

  defp ranks(more \\ []) do
    (Enum.map(0..255, &<<&1>>) ++ more)
    |> Enum.with_index(&"#{Base.encode64(&1)} #{&2}\n")
    |> Enum.join()
  end

  defp serving(body, folder), do: [cache_dir: folder, http_client: {Host, body: body}]

  test "the content tells the format, and the caller gives the rules", %{tmp_dir: folder} do
    path = write!(folder, "tokenizer.model", ranks(["ab"]) <> "= 257")
    options = [tiktoken_pattern: ".{1,2}+", tiktoken_special_tokens: %{"<e>" => 300}]
    {:ok, tokenizer} = Tokenizer.from_file(path, options)
    assert ids(tokenizer, "abaab<e>") == [256, ?a, ?a, ?b, 300]
    {:ok, mirror} = Mirror.from_buffer(File.read!(path), options)
    assert Mirror.decode(mirror, [256, 257, ?c]) == {:ok, "abc"}

    assert {:error, {:invalid_argument, message}} = Mirror.from_file(path)
    assert message =~ "set tiktoken_pattern"
    assert {:ok, _} = Tokenizer.from_file(write!(folder, "json.tiktoken", letters_json()))
  end

  test "bad special tokens are refused" do
    for {tokens, expected} <- [{%{"<e>" => ?a}, "would hide"}, {%{"<e>" => {1}}, "token ids"}] do
      options = [tiktoken_pattern: ".", tiktoken_special_tokens: tokens]
      assert {:error, message} = Tokenizer.from_buffer(ranks(), options)
      assert message =~ expected
    end
  end

  test "a download that is not the published file is refused, and not cached", %{tmp_dir: folder} do
    options = [format: :tiktoken] ++ serving(ranks(["ab"]), folder)
    assert {:error, {:invalid_argument, message}} = Mirror.from_pretrained("gpt-4", options)
    assert message =~ "257 tokens, not 100256"
    assert {:error, _} = Tokenizer.from_pretrained("gpt-4", [tiktoken_pattern: "."] ++ options)
    assert File.ls!(folder) == []
  end

  test "other makers' files come from the Hub", %{tmp_dir: folder} do
    options = [format: :tiktoken, tiktoken_encoding: "qwen"] ++ serving(ranks(), folder)
    assert {:ok, tokenizer} = Tokenizer.from_pretrained("mine", options)
    assert_received {:asked, "/mine/resolve/main/qwen.tiktoken"}
    assert ids(tokenizer, "<|im_end|>") == [151_645]

    options =
      [filename: "gpt2.tiktoken", tiktoken_pattern: ".+"] ++ serving(ranks(["ab"]), folder)

    assert {:ok, tokenizer} = Tokenizer.from_pretrained("me/mine", options)
    assert ids(tokenizer, "ab") == [256]
  end
end
