defmodule Pytok.NotFoundTest do
  use ExUnit.Case

  @moduletag :tmp_dir

  defmodule Refusing do
    def request(options) do
      send(self(), {:asked, options[:url]})
      {:ok, %{status: options[:status], headers: [], body: ""}}
    end
  end

  defp load(module, status, folder),
    do: module.from_pretrained("a/b", cache_dir: folder, http_client: {Refusing, status: status})

  setup %{tmp_dir: folder}, do: Pytok.WebServer.isolate(folder)

  for {status, reason, message} <- [
        {404, :not_found, "resource not found"},
        {401, "resource not found or requires authentication",
         "resource not found or requires authentication"}
      ] do
    test "each mirror reports a #{status} in its own way", %{tmp_dir: folder} do
      assert load(Tokenizers.Tokenizer, unquote(status), folder) == {:error, unquote(reason)}

      assert load(IREE.Tokenizers.Tokenizer, unquote(status), folder) ==
               {:error, {:not_found, unquote(message)}}

      assert_received {:asked, "/a/b/resolve/main/text_encoder/tokenizer.json"}
    end
  end
end
