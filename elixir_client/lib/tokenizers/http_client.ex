defmodule Tokenizers.HTTPClient do
  @moduledoc """
  The default client of `Tokenizers.Tokenizer.from_pretrained/2`.

  It verifies TLS against the system's certificates, `SSL_CERT_FILE` and `SSL_CERT_DIR`, and honours
  `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. A redirect to another host keeps only the headers
  `accept`, `accept-encoding`, `range` and `user-agent`. A gzipped body is unpacked. Any module with
  a `request/1` like this one can take its place.
  """

  alias Pytok.Call.{Client, Result}
  alias Pytok.Load.{Deadline, HTTP}

  @timeout_ms 600_000

  @type response :: %{status: pos_integer(), headers: [{String.t(), String.t()}], body: binary()}

  @doc """
  Makes a request.

  Redirects are followed, and any final status is `{:ok, response}`. Too many redirects, a cut
  connection, 10 seconds of silence or 10 minutes in all give `{:error, message}`. Nothing is
  retried. Raises `ArgumentError` for an unknown option.

  ## Options

    * `:base_url` - defaults to `"https://huggingface.co"`.
    * `:url` - a path under `:base_url`, or a whole URL.
    * `:method` - `:get` (default) or `:head`.
    * `:headers` - a list of `{name, value}`.
  """
  @spec request(keyword()) :: {:ok, response()} | {:error, String.t()}
  def request(options) when is_list(options) do
    Pytok.Application.ensure_started()

    case Deadline.run(Client.deadline(@timeout_ms), fn -> HTTP.request(options, :none) end) do
      {:error, :timeout} -> {:error, "could not make request: it took over #{@timeout_ms} ms"}
      result -> Result.plain(result)
    end
  end
end
