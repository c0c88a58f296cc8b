defmodule Pytok.Load.HTTP.Gzip do
  @moduledoc false
  # Unpacks a gzipped response in steps, and stops as soon as the output passes the limit.

  alias Pytok.Load.HTTP
  alias Pytok.Load.HTTP.Response

  @doc """
  Unpacks the body if the header and the body's first bytes both say gzip.

  The header is not enough, as a user's client may have unpacked the body and left the header.
  """
  @spec decode(Response.t(), Response.limit()) :: {:ok, Response.t()} | HTTP.error()
  def decode(%{status: status, body: <<31, 139, _::binary>> = body} = response, limit)
      when status in 200..299 do
    if packed?(response.headers),
      do: with({:ok, body} <- inflate(body, limit), do: {:ok, %{response | body: body}}),
      else: {:ok, response}
  end

  def decode(response, _limit), do: {:ok, response}

  @doc "Whether the body was sent packed, so that `content-length` is not the file's size."
  @spec packed?(Enumerable.t()) :: boolean()
  def packed?(headers), do: (Response.header(headers, "content-encoding") || "") =~ ~r/gzip/i

  defp inflate(body, limit) do
    stream = :zlib.open()

    try do
      :zlib.inflateInit(stream, 31, :reset)
      collect(stream, :zlib.safeInflate(stream, body), "", limit)
    rescue
      ErlangError -> {:error, {:cut, "the gzipped answer is cut off or damaged"}}
    after
      :zlib.close(stream)
    end
  end

  defp collect(stream, {state, output}, body, limit) do
    body = body <> IO.iodata_to_binary(output)

    case limit do
      {:first, most} when byte_size(body) >= most -> {:ok, binary_part(body, 0, most)}
      {:at_most, most} when byte_size(body) > most -> Response.too_large(most)
      _ when state == :finished -> with(:ok <- :zlib.inflateEnd(stream), do: {:ok, body})
      _ -> collect(stream, :zlib.safeInflate(stream, []), body, limit)
    end
  end
end
