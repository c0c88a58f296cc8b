defmodule Pytok.Load.Hub.Download do
  @moduledoc false
  # Gets a file or the start of one, and checks it against what the Hub says of it.

  alias Pytok.Call.Result
  alias Pytok.Load.{Folder, Policy}
  alias Pytok.Load.HTTP.{Gzip, Response}
  alias Pytok.Load.Hub.{Source, Transfer}

  @typedoc "What an answer says of a file. `hash` is the bare etag, if that is the Hub's own."
  @type description :: %{
          commit: String.t() | nil,
          etag: String.t() | nil,
          hash: String.t() | nil,
          size: non_neg_integer() | nil
        }

  # For a server that doesn't say how large a file is.
  @unknown_size 2 ** 62

  @doc """
  Describes a file by a HEAD. A failure gives `nil` if a GET may still work, as some mirrors refuse HEAD.

  With a cached copy the HEAD is not retried, as the caller can use that copy at once.
  """
  @spec describe(Transfer.t(), Source.t(), boolean()) :: Result.t(description() | nil)
  def describe(transfer, source, cached?) do
    case Transfer.request(transfer, source, :head, retries: if(cached?, do: 0, else: 2)) do
      {:ok, response} -> {:ok, description(response.headers)}
      {:error, {_cause, _message, _kind, %{status: 429}}} = error -> error
      {:error, reason} = error when elem(reason, 0) == :unreachable and cached? -> error
      {:error, reason} when elem(reason, 0) not in [:silent, :no_file, :no_revision] -> {:ok, nil}
      error -> error
    end
  end

  @doc "Downloads a whole file, and checks it against the size and hash that the HEAD or the GET states."
  @spec whole(Transfer.t(), Source.t(), description() | nil) ::
          Result.t({binary(), description()})
  def whole(transfer, source, described) do
    check = fn %{body: body} = response ->
      known = combine(described, description(response.headers))

      with :ok <- Transfer.check_size(transfer, byte_size(body), source.url) do
        if Policy.intact?(body, known.size, known.hash) and ends_well?(source, response, known),
          do: {:ok, {body, known}},
          else: {:damaged, "it doesn't have the size or hash that it should"}
      end
    end

    with :ok <- Transfer.check_size(transfer, described[:size] || 0, source.url) do
      result = Transfer.request(transfer, source, :get, check: check)
      if described[:commit], do: undelivered(result, source), else: result
    end
  end

  defp combine(nil, own), do: own
  # The branch has moved between the two requests.
  defp combine(%{commit: old}, %{commit: new} = own) when old != new and nil not in [old, new],
    do: own

  defp combine(described, own),
    do: Map.merge(own, described, fn _key, late, first -> first || late end)

  # OpenAI states no hash, so its file counts as whole if it ends in a rank and a line break.
  defp ends_well?(%{repo: nil}, %{body: body}, _known),
    do: binary_part(body, byte_size(body), -min(byte_size(body), 20)) =~ ~r/ \d+\r?\n\z/

  # A truncated chat template still loads. So one with no size or hash is accepted only if HTTP or
  # gzip marks its end, and not if the server just closed the connection.
  defp ends_well?(source, %{headers: headers}, %{size: nil, hash: nil, commit: commit})
       when commit != nil do
    Path.extname(source.path) != ".jinja" or Gzip.packed?(headers) or
      Enum.any?(~w(content-length transfer-encoding), &Response.header(headers, &1))
  end

  defp ends_well?(_source, _response, _known), do: true

  @doc "The result for a file that is known to exist, whose 404 is therefore the network's fault."
  @spec undelivered(result, Source.t()) :: result | Result.error() when result: var
  def undelivered({:error, {cause, _message}}, source) when cause in [:missing, :no_file] do
    message = "could not download #{source.url}: it exists, but the answer has status 404"
    {:error, {:unreachable, message, :network, %{status: 404}}}
  end

  def undelivered(result, _source), do: result

  @doc "Gives a file's first `count` bytes and its size. Only those after `start` are asked for."
  @spec extend(Transfer.t(), Source.t(), binary(), pos_integer()) ::
          Result.t({Folder.file(), description()})
  def extend(transfer, source, start, count) do
    check = fn response ->
      case append(start, response, count, fn -> describe(transfer, source, true) end) do
        nil -> {:damaged, "the answer is not the range asked for"}
        file -> {:ok, {file, description(response.headers)}}
      end
    end

    case Transfer.request(transfer, source, :get, range: {byte_size(start), count}, check: check) do
      {:ok, {{data, size}, _}} when byte_size(data) < count and byte_size(data) < size ->
        extend(transfer, source, data, count)

      result ->
        result
    end
  end

  defp append(start, %{status: 206, body: body, headers: headers}, count, _describe) do
    pattern = ~r/\Abytes #{byte_size(start)}-(\d{1,18})\/(\d{1,18}|\*)\z/

    with [_, last, size] <- Regex.run(pattern, Response.header(headers, "content-range") || ""),
         true <-
           body != "" and
             byte_size(body) == min(String.to_integer(last) + 1 - byte_size(start), count) do
      {start <> body, if(size == "*", do: @unknown_size, else: String.to_integer(size))}
    else
      _ -> nil
    end
  end

  # This server ignores ranges, and has sent the file from its start.
  defp append(_start, %{body: body, headers: headers}, count, _describe)
       when byte_size(body) >= count,
       do: {binary_part(body, 0, count), max(description(headers).size || @unknown_size, count)}

  # The body is shorter than the range. It is a whole small file if a HEAD states no other size, and
  # else a truncated response or a proxy's own page.
  defp append(_start, %{body: body}, _count, describe) do
    case describe.() do
      {:ok, %{size: size}} when size not in [nil, byte_size(body)] -> nil
      _ -> {body, byte_size(body)}
    end
  end

  defp description(headers) do
    commit = Response.header(headers, "x-repo-commit")
    linked = Response.header(headers, "x-linked-etag")
    etag = linked || Response.header(headers, "etag")
    commit = if Source.commit?(commit), do: commit
    length = unless Gzip.packed?(headers), do: Response.count(headers, "content-length")

    %{
      commit: commit,
      etag: etag || commit,
      # Only the Hub's etag is trusted as a hash. A CDN's may look like a SHA-256 and not be one.
      hash: if(etag && (linked || commit), do: Source.bare_etag(etag)),
      # Some servers give every HEAD a length of zero.
      size: Response.count(headers, "x-linked-size") || if(length != 0, do: length)
    }
  end
end
