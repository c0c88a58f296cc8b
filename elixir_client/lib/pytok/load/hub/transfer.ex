defmodule Pytok.Load.Hub.Transfer do
  @moduledoc false
  # Requests for a source, through our HTTP client or the user's: credentials, limits and retries.
  #
  # One value of this struct serves any number of requests, which then share its deadline.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Load.{Deadline, HTTP}
  alias Pytok.Load.HTTP.Response
  alias Pytok.Load.Hub.{Home, Source, Status}
  alias Pytok.Pool.Directory

  # The network's time when the caller sets no deadline, without a cached copy and with one.
  @download_ms 600_000
  @refresh_ms 30_000

  @backoff_ms [100, 500, 1000, 2000]
  @longest_wait_ms 30_000
  @passing_statuses [408, 429, 502, 503, 504]

  # `strict?` says that the caller set the deadline. Only then is a user's client held to it, as
  # that takes the client out of the caller's process, which it may rely on.
  @enforce_keys [:http_client, :token, :max_bytes, :deadline, :strict?]
  defstruct @enforce_keys

  @type t :: %__MODULE__{}

  @spec new(map(), Deadline.t() | nil) :: t()
  def new(options, deadline) do
    %__MODULE__{
      http_client: options.http_client,
      token: options.token,
      max_bytes: Directory.config(options.pool).max_file_bytes,
      deadline: deadline,
      strict?: is_integer(deadline)
    }
  end

  @doc "Settles the network's deadline, which is sooner if there is a cached copy to fall back on."
  @spec start_clock(t(), boolean()) :: t()
  def start_clock(%{deadline: nil} = transfer, cached?),
    do: %{transfer | deadline: Client.deadline(if cached?, do: @refresh_ms, else: @download_ms)}

  # A quarter of the time is kept, so that a call that falls back can still finish within it.
  def start_clock(%{deadline: deadline} = transfer, true) when is_integer(deadline),
    do: %{transfer | deadline: deadline - div(Client.time_left(deadline), 4)}

  def start_clock(transfer, _cached?), do: transfer

  @doc "Asks once, as a cached copy or a GET is the better answer to a failure."
  @spec head(t(), Source.t()) :: Result.t(Response.t())
  def head(transfer, source), do: request(transfer, source, :head, :none, [])

  @spec get(t(), Source.t()) :: Result.t(Response.t())
  def get(transfer, source),
    do: request(transfer, source, :get, {:at_most, transfer.max_bytes}, @backoff_ms)

  @doc "Asks for the bytes from `start` to before `stop`. It reads at most `stop` of any answer."
  @spec range(t(), Source.t(), non_neg_integer(), pos_integer()) :: Result.t(Response.t())
  def range(%{http_client: {client, given}} = transfer, source, start, stop) do
    headers = Enum.concat(given[:headers] || [], [{"range", "bytes=#{start}-#{stop - 1}"}])
    transfer = %{transfer | http_client: {client, Keyword.put(given, :headers, headers)}}
    request(transfer, source, :get, {:first, stop}, @backoff_ms)
  end

  @spec etag(Enumerable.t()) :: String.t() | nil
  def etag(headers),
    do: Response.header(headers, "x-linked-etag") || Response.header(headers, "etag")

  @doc "Refuses a size that is over the limit."
  @spec check_size(t(), non_neg_integer(), String.t()) :: :ok | Result.error()
  def check_size(transfer, size, name),
    do: if(size <= transfer.max_bytes, do: :ok, else: too_large(transfer, name, %{value: size}))

  defp too_large(%{max_bytes: max}, name, details) do
    message = "the size of #{name} is over the limit of #{max} (max_file_bytes)"
    Result.error(:limit, message, Map.merge(details, %{limit: :max_file_bytes, max: max}))
  end

  defp request(transfer, source, method, limit, backoff_ms) do
    {_client, given} = transfer.http_client
    headers = headers(Keyword.get(given, :headers, []), source, transfer.token)

    options =
      given
      |> Keyword.put_new(:base_url, source.base_url)
      |> Keyword.merge(url: source.url, method: method, headers: headers)

    case retrying(fn -> call(transfer, options, limit) end, backoff_ms, transfer.deadline) do
      {:ok, response} ->
        Status.interpret(response, source, Response.header(headers, "authorization") != nil)

      {:error, {:too_large, _}} ->
        too_large(transfer, source.url, %{})

      {:error, {cause, message}} when cause in [:cut, :failed] ->
        {:error, {:unreachable, message}}

      silence_or_timeout ->
        silence_or_timeout
    end
  end

  # Whatever credentials the user has set are the Hub's, and go nowhere else.
  defp headers(given, %{repo: nil}, _token),
    do: Enum.reject(given, &Response.header([&1], "authorization")) ++ [user_agent()]

  defp headers(given, _source, token) do
    token = Response.header(given, "authorization") == nil and (token || Home.token())
    login = if token, do: [{"authorization", "Bearer #{token}"}], else: []
    Enum.concat([given, [user_agent()], login])
  end

  defp user_agent, do: {"user-agent", "tokenizers-elixir/#{Application.spec(:tokenizers, :vsn)}"}

  defp call(%{http_client: {Tokenizers.HTTPClient, _}} = transfer, options, limit),
    do: Deadline.run(transfer.deadline, fn -> HTTP.request(options, limit) end)

  defp call(%{http_client: {IREE.Tokenizers.HTTPClient, _}} = transfer, options, limit) do
    known = Keyword.take(options, [:base_url, :url, :method, :headers])
    Deadline.run(transfer.deadline, fn -> HTTP.request(known, limit) end)
  end

  defp call(%{http_client: {client, _}} = transfer, options, _limit) do
    request = fn ->
      case client.request(options) do
        {:ok, response} -> {:ok, response}
        {:error, message} when is_binary(message) -> {:error, {:failed, message}}
        {:error, reason} -> {:error, {:failed, "download failed: #{inspect(reason)}"}}
      end
    end

    if transfer.strict?, do: Deadline.run(transfer.deadline, request), else: request.()
  end

  defp retrying(call, [], _deadline), do: call.()

  defp retrying(call, [backoff_ms | later], deadline) do
    result = call.()
    wait_ms = wait_ms(result, backoff_ms)

    if wait_ms && wait_ms <= @longest_wait_ms && wait_ms < Client.time_left(deadline) do
      Process.sleep(wait_ms)
      retrying(call, later, deadline)
    else
      result
    end
  end

  # How long to wait before trying again, or `nil` if that wouldn't help.
  defp wait_ms({:error, {:cut, _}}, backoff_ms), do: backoff_ms

  defp wait_ms({:ok, %{status: status} = response}, backoff_ms)
       when status in @passing_statuses do
    seconds = Response.count(response.headers, "retry-after")
    if seconds, do: seconds * 1000, else: backoff_ms
  end

  defp wait_ms(_result, _backoff_ms), do: nil
end
