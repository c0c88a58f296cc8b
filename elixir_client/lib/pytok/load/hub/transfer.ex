defmodule Pytok.Load.Hub.Transfer do
  @moduledoc false
  # Requests for a source, through our HTTP client or the user's: credentials, limits and retries.
  #
  # One value of this struct serves any number of requests, which then share its deadline.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Load.{Deadline, HTTP, Policy}
  alias Pytok.Load.HTTP.{Gzip, Response}
  alias Pytok.Load.Hub.{Home, Source, Status}
  alias Pytok.Pool.Directory

  # The network's time when the caller sets no deadline, without a cached copy and with one.
  @download_ms 600_000
  @refresh_ms 30_000

  # `strict?` says that the caller set the deadline. Only then is a user's client held to it, as
  # the client must then run in another process, and it may rely on running in the caller's.
  @enforce_keys [:http_client, :token, :max_bytes, :deadline, :strict?]
  defstruct @enforce_keys

  @type t :: %__MODULE__{}

  @doc "Starts the network's clock, which ends sooner if there is a cached copy to fall back on."
  @spec new(map(), Deadline.t() | nil, boolean()) :: t()
  def new(options, deadline, cached?) do
    %__MODULE__{
      http_client: options.http_client,
      token: options.token,
      max_bytes: Directory.config(options.pool).max_file_bytes,
      deadline: network_deadline(deadline, cached?),
      strict?: is_integer(deadline)
    }
  end

  defp network_deadline(nil, cached?),
    do: Client.deadline(if cached?, do: @refresh_ms, else: @download_ms)

  # The network gets three quarters of the time, so that a call that falls back on its cached copy
  # still ends before the caller's deadline.
  defp network_deadline(deadline, true) when is_integer(deadline),
    do: deadline - div(Client.time_left(deadline), 4)

  defp network_deadline(deadline, _cached?), do: deadline

  @doc """
  Makes a request, and retries it as the policy says.

    * `:range` - `{start, stop}`. At most `stop` bytes of any answer are read.
    * `:check` - turns a response into the result. Its `{:damaged, reason}` is retried.
    * `:retries` - lowers the policy's count.
  """
  @spec request(t(), Source.t(), :get | :head, keyword()) :: Result.t(term())
  def request(transfer, source, method, opts \\ []) do
    {_client, given} = transfer.http_client

    {limit, range} =
      case opts[:range] do
        {start, stop} -> {{:first, stop}, [{"range", "bytes=#{start}-#{stop - 1}"}]}
        nil -> {if(method == :head, do: :description, else: {:at_most, transfer.max_bytes}), []}
      end

    headers = headers(given, source, transfer.token) ++ range
    authorized? = Response.header(headers, "authorization") != nil

    options =
      given
      |> Keyword.put_new(:base_url, source.base_url)
      |> Keyword.merge(url: source.url, method: method, headers: headers)

    try_once = fn ->
      with {:ok, response} <- call(transfer, options, limit) do
        if response.status in [200, 203, 206],
          do: Keyword.get(opts, :check, &{:ok, &1}).(response),
          else: {:refused, response}
      end
    end

    case retrying(try_once, [], opts[:retries], transfer.deadline) do
      {:refused, response} -> Status.explain(response, source, authorized?)
      {:damaged, why} -> {:error, {:unreachable, "could not download #{source.url}: #{why}"}}
      {:error, {:too_large, _}} -> too_large(transfer.max_bytes, source.url, %{})
      {:error, {cause, text}} when cause in [:cut, :failed] -> {:error, {:unreachable, text}}
      result -> result
    end
  end

  @doc "Refuses a size that is over the limit."
  @spec check_size(t(), non_neg_integer(), String.t()) :: :ok | Result.error()
  def check_size(%{max_bytes: max}, size, name),
    do: if(size <= max, do: :ok, else: too_large(max, name, %{value: size}))

  defp too_large(max, name, details) do
    message = "the size of #{name} is over the limit of #{max} (max_file_bytes)"
    Result.error(:limit, message, Map.merge(details, %{limit: :max_file_bytes, max: max}))
  end

  # A source without a repo is OpenAI's. The user's headers are meant for the Hub, so they are sent
  # only if the user also set `:base_url`, and even then without `authorization`.
  defp headers(given, %{repo: nil}, _token) do
    own = if given[:base_url], do: given[:headers] || [], else: []
    own |> Enum.reject(&Response.header([&1], "authorization")) |> with_defaults([])
  end

  defp headers(given, _source, token) do
    token = token || Home.token()

    with_defaults(
      given[:headers] || [],
      if(token, do: [{"authorization", "Bearer #{token}"}], else: [])
    )
  end

  defp with_defaults(own, login) do
    agent = {"user-agent", "tokenizers-elixir/#{Application.spec(:tokenizers, :vsn)}"}
    defaults = [agent, {"accept-encoding", "identity"} | login]
    Enum.concat(own, Enum.reject(defaults, &Response.header(own, elem(&1, 0))))
  end

  defp call(%{http_client: {Tokenizers.HTTPClient, _}} = transfer, options, limit),
    do: Deadline.run(transfer.deadline, fn -> HTTP.request(options, limit) end)

  defp call(%{http_client: {IREE.Tokenizers.HTTPClient, _}} = transfer, options, limit) do
    known = Keyword.take(options, [:base_url, :url, :method, :headers])
    Deadline.run(transfer.deadline, fn -> HTTP.request(known, limit) end)
  end

  defp call(%{http_client: {client, _}} = transfer, options, limit) do
    request = fn ->
      case client.request(options) do
        {:ok, response} -> Gzip.decode(response, limit)
        {:error, message} when is_binary(message) -> {:error, {:failed, message}}
        {:error, reason} -> {:error, {:failed, "download failed: #{inspect(reason)}"}}
      end
    end

    if transfer.strict?, do: Deadline.run(transfer.deadline, request), else: request.()
  end

  defp retrying(try_once, earlier, most, deadline) do
    result = try_once.()

    {cause, headers} =
      case result do
        {:refused, response} -> {response.status, response.headers}
        {:error, {cause, _message}} -> {cause, []}
        {damaged_or_final, _} -> {damaged_or_final, []}
      end

    wait_ms = Policy.retry_wait(cause, headers, earlier, most)

    if wait_ms && wait_ms < Client.time_left(deadline) do
      Process.sleep(wait_ms)
      retrying(try_once, [cause | earlier], most, deadline)
    else
      result
    end
  end
end
