defmodule Pytok.Load.HTTP.Response do
  @moduledoc false
  # Reads a response from a connection, and stops as soon as the body passes the limit.
  #
  # `buffer` is always what has arrived and is not yet parsed.

  alias Pytok.Load.HTTP
  alias Pytok.Load.HTTP.Connection

  @longest_line 65_536
  @most_headers 256
  @longest_error_body 1_048_576

  @type t :: %{status: pos_integer(), headers: Connection.headers(), body: binary()}

  @typedoc """
  With `:at_most`, a longer body is an error. With `:first`, only that many bytes are read.
  `:description` is for a HEAD of a Hub file, which doesn't follow the Hub's redirect to its CDN.
  """
  @type limit :: {:at_most | :first, non_neg_integer()} | :none | :description

  @spec read(Connection.t(), :get | :head, limit()) :: {:ok, t()} | HTTP.error()
  def read(connection, method, limit) do
    with {:ok, response, buffer} <- read_head(connection, "") do
      if method == :head or response.status in [204, 304] or location(response) do
        {:ok, response}
      else
        limit = if response.status in 200..299, do: limit, else: {:first, @longest_error_body}

        with {:ok, body} <- read_body(connection, buffer, framing(response), limit),
             do: {:ok, %{response | body: body}}
      end
    end
  end

  @doc "A header's value. It also reads the headers of a user's client, whose names have any case."
  @spec header(Enumerable.t(), String.t()) :: String.t() | nil
  def header(headers, name) do
    Enum.find_value(headers, fn {key, value} ->
      if String.downcase("#{key}") == name, do: to_string(value)
    end)
  end

  @doc "A header's value, if it is a count."
  @spec count(Enumerable.t(), String.t()) :: non_neg_integer() | nil
  def count(headers, name) do
    value = header(headers, name) || ""
    if value =~ ~r/\A\d{1,18}\z/, do: String.to_integer(value)
  end

  @doc "Where a redirect leads, or `nil` for another response."
  @spec location(t()) :: String.t() | nil
  def location(response),
    do: if(response.status in [301, 302, 303, 307, 308], do: header(response.headers, "location"))

  @spec too_large(non_neg_integer()) :: HTTP.error()
  def too_large(most), do: {:error, {:too_large, "the body is over #{most} bytes"}}

  defp read_head(connection, buffer) do
    with {:ok, {:http_response, _, status, _}, buffer} <- packet(connection, buffer, :http_bin),
         {:ok, headers, buffer} <- read_headers(connection, buffer, []) do
      if status in 100..199,
        do: read_head(connection, buffer),
        else: {:ok, %{status: status, headers: headers, body: ""}, buffer}
    else
      other -> malformed(other)
    end
  end

  defp read_headers(connection, buffer, headers) do
    case packet(connection, buffer, :httph_bin) do
      {:ok, :http_eoh, buffer} ->
        {:ok, Enum.reverse(headers), buffer}

      {:ok, {:http_header, _, _, name, value}, buffer} when length(headers) < @most_headers ->
        # HTTP allows any bytes here, and messages that quote a header must be valid text.
        value =
          if String.valid?(value), do: value, else: :unicode.characters_to_binary(value, :latin1)

        read_headers(connection, buffer, [{String.downcase(name), String.trim(value)} | headers])

      other ->
        malformed(other)
    end
  end

  defp framing(%{headers: headers}) do
    if String.downcase(header(headers, "transfer-encoding") || "") == "chunked",
      do: :chunked,
      else: count(headers, "content-length") || :until_closed
  end

  defp read_body(connection, buffer, :chunked, limit),
    do: read_chunks(connection, buffer, "", limit)

  defp read_body(connection, buffer, :until_closed, limit) do
    with :ok <- check_size(byte_size(buffer), limit),
         {:ok, data} <- if(full?(buffer, limit), do: :closed, else: Connection.read(connection)) do
      read_body(connection, buffer <> data, :until_closed, limit)
    else
      :closed -> {:ok, binary_part(buffer, 0, wanted(byte_size(buffer), limit))}
      error -> error
    end
  end

  defp read_body(connection, buffer, size, limit) do
    with :ok <- check_size(size, limit),
         {:ok, body, _buffer} <- take(connection, buffer, wanted(size, limit)),
         do: {:ok, body}
  end

  defp read_chunks(connection, buffer, body, limit) do
    with {:ok, line, buffer} <- packet(connection, buffer, :line),
         {size, _extension} when size > 0 <- Integer.parse(line, 16),
         total = byte_size(body) + size,
         :ok <- check_size(total, limit),
         {:ok, chunk, buffer} <- take(connection, buffer, wanted(total, limit) - byte_size(body)) do
      next_chunk(connection, buffer, body <> chunk, limit)
    else
      {0, _extension} -> {:ok, body}
      other -> malformed(other)
    end
  end

  defp next_chunk(connection, buffer, body, limit) do
    if full?(body, limit) do
      {:ok, body}
    else
      case take(connection, buffer, 2) do
        {:ok, "\r\n", buffer} -> read_chunks(connection, buffer, body, limit)
        other -> malformed(other)
      end
    end
  end

  defp check_size(size, {:at_most, most}) when size > most, do: too_large(most)
  defp check_size(_size, _limit), do: :ok

  defp wanted(size, {:first, most}), do: min(size, most)
  defp wanted(size, _limit), do: size

  defp full?(body, {:first, most}), do: byte_size(body) >= most
  defp full?(_body, _limit), do: false

  defp take(_connection, buffer, size) when byte_size(buffer) >= size do
    {taken, buffer} = :erlang.split_binary(buffer, size)
    {:ok, taken, buffer}
  end

  defp take(connection, buffer, size),
    do: with({:ok, buffer} <- more(connection, buffer), do: take(connection, buffer, size))

  defp packet(connection, buffer, type) do
    case :erlang.decode_packet(type, buffer, packet_size: @longest_line) do
      {:more, _} ->
        with {:ok, buffer} <- more(connection, buffer), do: packet(connection, buffer, type)

      {:error, _} ->
        malformed(:too_long)

      parsed ->
        parsed
    end
  end

  defp more(connection, buffer) do
    case Connection.read(connection) do
      {:ok, data} -> {:ok, buffer <> data}
      :closed -> Connection.failure(:closed)
      error -> error
    end
  end

  defp malformed({:error, _} = error), do: error
  defp malformed(_unexpected), do: {:error, {:failed, "the answer is not valid HTTP"}}
end
