defmodule IREE.Tokenizers.HTTPClient do
  @moduledoc "The default client of `IREE.Tokenizers.Tokenizer.from_pretrained/2`."

  @type response :: Tokenizers.HTTPClient.response()

  @doc """
  Makes a request, with the options and results of `Tokenizers.HTTPClient.request/1`.

  It reads `:base_url`, `:url`, `:method` and `:headers`, and ignores any other option.
  """
  @spec request(keyword()) :: {:ok, response()} | {:error, String.t()}
  def request(opts),
    do:
      opts
      |> Keyword.take([:base_url, :url, :method, :headers])
      |> Tokenizers.HTTPClient.request()
end
