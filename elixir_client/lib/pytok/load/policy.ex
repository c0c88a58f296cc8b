defmodule Pytok.Load.Policy do
  @moduledoc false
  # The rules of every download: when a cached copy serves, what is retried, and what is damaged.
  # docs/hub.md states them. Python has the same in sources/policy.py, and tests/both_sides.json has
  # the cases of both.
  #
  # The cached copy is loaded before the network is asked. It is usually current, so little work is
  # wasted, and it is ready to return however much of the time the network takes.

  require Logger

  alias Pytok.Call.Result
  alias Pytok.Load.Env
  alias Pytok.Load.HTTP.Response

  @backoff_ms [100, 500, 1000, 2000]
  @retries [:cut, 202, 408, 429, 500, 502, 503, 504]
           |> Map.new(&{&1, length(@backoff_ms)})
           |> Map.merge(%{silent: 1, damaged: 2})
  # The longest `Retry-After` that is obeyed. A 429 may state a longer wait, as it is sure to end.
  @longest_busy_ms 30_000
  # These errors are facts about the repository, so the cached copy doesn't stand in after them.
  @final [:no_file, :no_revision, :limit]
  @months ~w(Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec)

  @typedoc "A loaded tokenizer. `unknown` names the files that it lacks and that the model may have."
  @type copy :: %{:value => term(), :unknown => [String.t()], optional(atom()) => term()}

  @doc """
  Chooses between the cached copy and `download`, which gets that copy or `nil`.

  `download` gives `{:final, error}` if the Hub has listed one of the copy's unknown files. The
  options are `:use_cache`, `:offline`, and `:pinned`, which tells whether a copy can't change.
  """
  @spec load(
          String.t(),
          (() -> Result.t(copy()) | nil),
          (copy() | nil -> Result.t(copy()) | {:final, Result.error()}),
          keyword()
        ) :: Result.t(term())
  def load(name, cached, download, opts) do
    offline? = Keyword.get(opts, :offline, Env.on?("HF_HUB_OFFLINE"))
    found = if opts[:use_cache] or offline?, do: cached.()
    # A copy that doesn't load may be damaged, and a download replaces it.
    copy = if match?({:ok, _}, found), do: elem(found, 1)

    cond do
      offline? -> found || not_cached(name)
      copy && copy.unknown == [] && opts[:pinned].(copy) -> found
      true -> copy |> download.() |> or_cached(copy, name)
    end
    |> Result.map(&warn_of_unknown(&1, name))
  end

  defp not_cached(name) do
    message = "#{name} is not in the cache, and HF_HUB_OFFLINE is set"
    {:error, {:unreachable, message, :not_found, %{}}}
  end

  defp or_cached({:final, error}, _copy, _name), do: error
  defp or_cached({:error, reason} = error, _, _name) when elem(reason, 0) in @final, do: error

  defp or_cached({:error, _} = error, %{} = copy, name) do
    {:error, reason} = Result.plain(error)
    Logger.warning("using the cached #{name}, as it could not be refreshed: #{reason}")
    {:ok, copy}
  end

  defp or_cached(result, _copy, _name), do: result

  defp warn_of_unknown(%{value: value, unknown: unknown}, name) do
    names = unknown |> Enum.uniq() |> Enum.sort() |> Enum.join(", ")

    if names != "",
      do: Logger.warning("#{name} may be incomplete, as it was loaded without: #{names}")

    value
  end

  @doc """
  The milliseconds until the next try, after the `earlier` failures, or `nil` if there is none.

  `most` lowers the number of retries, except for a rate limit that states its wait.
  """
  @spec retry_wait(cause, Enumerable.t(), [cause], non_neg_integer() | nil) ::
          non_neg_integer() | nil
        when cause: pos_integer() | atom()
  def retry_wait(cause, headers, earlier, most) do
    {stated, backoff_ms} = {stated_wait(headers), Enum.at(@backoff_ms, length(earlier))}
    limited? = cause == 429 and stated != nil

    cond do
      backoff_ms == nil or (most != nil and length(earlier) >= most and not limited?) -> nil
      Enum.count(earlier, &(&1 == cause)) >= Map.get(@retries, cause, 0) -> nil
      stated == nil -> backoff_ms
      # The Hub rounds its wait to seconds, so the limit may outlast a wait of zero.
      limited? && Response.header(headers, "ratelimit") -> max(stated * 1000, backoff_ms)
      limited? or stated * 1000 <= @longest_busy_ms -> stated * 1000
      true -> nil
    end
  end

  @doc "The seconds until every used-up rate limit ends, or else those of `Retry-After`."
  @spec stated_wait(Enumerable.t()) :: non_neg_integer() | nil
  def stated_wait(headers) do
    case Regex.scan(~r/\br=0\s*;\s*t=(\d{1,9})/, Response.header(headers, "ratelimit") || "") do
      [] ->
        Response.count(headers, "retry-after") || until(Response.header(headers, "retry-after"))

      limits ->
        Enum.max(for [_, seconds] <- limits, do: String.to_integer(seconds))
    end
  end

  defp until(date) do
    with [_weekday, day, month, year, time, "GMT"] when month in @months <-
           String.split(date || ""),
         month = String.pad_leading("#{Enum.find_index(@months, &(&1 == month)) + 1}", 2, "0"),
         {:ok, at, 0} <- DateTime.from_iso8601("#{year}-#{month}-#{day}T#{time}Z") do
      max(DateTime.to_unix(at) - System.os_time(:second), 0)
    else
      _ -> nil
    end
  end

  @doc """
  Whether these are the bytes that the Hub described. An etag that is no hash proves nothing.

  The Hub's etag is a git blob id or a SHA-256. A mirror's may be a plain SHA-1, or a shortened SHA-256.
  """
  @spec intact?(binary(), non_neg_integer() | nil, String.t() | nil) :: boolean()
  def intact?(data, size, etag) do
    hashes = [sha: ["blob #{byte_size(data)}", 0, data], sha256: data, sha: data]

    matches? = fn {kind, bytes} ->
      kind |> :crypto.hash(bytes) |> Base.encode16(case: :lower) |> String.starts_with?(etag)
    end

    size in [nil, byte_size(data)] and
      (not ((etag || "") =~ ~r/\A([0-9a-f]{40}|[0-9a-f]{64})\z/) or Enum.any?(hashes, matches?))
  end
end
