defmodule Pytok.Load.Hub do
  @moduledoc false
  # Chooses between a cached copy of a file and a download. docs/hub.md has the rules.
  #
  # The cached copy is loaded before the network is asked. It is usually current, so little work is
  # wasted, and it is ready to return however much of the time the network takes.

  require Logger

  alias Pytok.Call.Result
  alias Pytok.Load.{Deadline, Env}
  alias Pytok.Load.HTTP.Response
  alias Pytok.Load.Hub.{Cache, Home, Source, Transfer}

  @not_there [:no_file, :no_repo, :missing, :not_found]
  # These are facts about the file. Any other failure may be the network's.
  @final [:no_file, :no_revision, :limit]

  @typedoc "Takes a file's bytes and its name. Only what it accepts is cached."
  @type loader(value) :: (binary(), String.t() -> Result.t(value))

  @doc """
  Loads the first of the sources that exists, or if the network fails, the first that is cached.

  A 404 is `{:missing, message}`. Calls that are given one deadline share it.
  """
  @spec fetch_first([Source.t()], map(), Deadline.t() | nil, loader(value)) :: Result.t(value)
        when value: var
  def fetch_first(sources, options, deadline, load) do
    offline? = Env.on?("HF_HUB_OFFLINE")

    job = %{
      transfer: Transfer.new(options, deadline),
      folder: options.cache_dir,
      use_cache: options.use_cache or offline?,
      load: load,
      cached: nil
    }

    sources = Enum.reject(sources, &known_missing?(&1, job))
    cached = if job.use_cache, do: load_cached(sources, job)

    case {sources, cached} do
      {[], _} -> {:error, {:no_file, "resource not found"}}
      {_, {:ok, copy}} when offline? -> {:ok, copy.value}
      {_, {:ok, copy}} -> refresh(sources, %{job | cached: copy})
      {_, nil} when offline? -> not_cached(hd(sources))
      {_, error} when offline? -> error
      {_, _unusable} -> download_first(sources, start_clock(job))
    end
    |> public_cause()
  end

  defp known_missing?(source, job) do
    job.use_cache and Source.pinned?(source) and
      (Cache.missing?(job.folder, source) or Home.missing?(source))
  end

  defp not_cached(source) do
    message = "#{source.url} is not in the cache, and HF_HUB_OFFLINE is set"
    {:error, {:unreachable, message, :not_found, %{}}}
  end

  # The first copy that loads, or else the error of the first that doesn't, or else `nil`.
  defp load_cached(sources, job) do
    copies =
      for source <- sources,
          path <- Cache.copies(job.folder, source) ++ Home.last_known(source),
          do: {source, path}

    Enum.reduce_while(copies, nil, fn {source, path}, first_error ->
      case load_copy(source, path, job) do
        {:ok, _} = loaded -> {:halt, loaded}
        error -> {:cont, first_error || error}
      end
    end)
  end

  defp load_copy(source, path, job) do
    with {:ok, data} <- read(path, job),
         {:ok, value} <- load(data, path, job),
         do: {:ok, %{source: source, path: path, data: data, value: value}}
  end

  # A copy that can't be read counts as none.
  defp read(path, job) do
    with {:ok, %{size: size}} <- File.stat(path),
         :ok <- Transfer.check_size(job.transfer, size, path),
         {:ok, data} <- File.read(path) do
      {:ok, data}
    else
      {:error, {:limit, _message, _kind, _details}} = error -> error
      {:error, _posix} -> nil
    end
  end

  defp load(data, _name, %{cached: %{data: data, value: value}}), do: {:ok, value}
  defp load(data, name, job), do: job.load.(data, name)

  defp refresh([first | _] = sources, %{cached: copy} = job) do
    if copy.source == first and Source.pinned?(first) do
      unless copy.path in Cache.copies(job.folder, first),
        do: Cache.write(job.folder, first, "", copy.data)

      {:ok, copy.value}
    else
      case download_first(sources, start_clock(job)) do
        {:error, reason} = error when elem(reason, 0) in @final -> error
        {:error, _} = error -> fall_back(copy, error)
        loaded -> loaded
      end
    end
  end

  defp fall_back(copy, error) do
    {:error, reason} = Result.plain(error)
    Logger.warning("using the cached #{copy.source.url}, as it could not be refreshed: #{reason}")
    {:ok, copy.value}
  end

  defp start_clock(job),
    do: update_in(job.transfer, &Transfer.start_clock(&1, job.cached != nil))

  defp download_first([source | others], job) do
    case fetch(source, job) do
      {:error, reason} = error when elem(reason, 0) in @not_there ->
        if elem(reason, 0) == :no_file and Source.pinned?(source),
          do: Cache.mark_missing(job.folder, source)

        if others == [], do: error, else: download_first(others, job)

      result ->
        result
    end
  end

  defp fetch(source, %{use_cache: false} = job), do: download(source, nil, job)

  defp fetch(source, job) do
    case Transfer.head(job.transfer, source) do
      {:ok, %{headers: headers}} ->
        size =
          Response.count(headers, "x-linked-size") || Response.count(headers, "content-length")

        with :ok <- Transfer.check_size(job.transfer, size || 0, source.url),
             do: reuse(source, headers, job) || download(source, Transfer.etag(headers), job)

      {:error, reason} = error when elem(reason, 0) == :unreachable and job.cached != nil ->
        error

      {:error, reason} = error when elem(reason, 0) in [:silent, :no_file, :no_revision] ->
        error

      {:error, :timeout} = error ->
        error

      # Some mirrors answer only a GET.
      {:error, _} ->
        download(source, nil, job)
    end
  end

  # A copy of the version that the headers name. One that doesn't load is damaged, and is replaced.
  defp reuse(source, headers, job) do
    etag = Transfer.etag(headers)
    own = if etag, do: Cache.copy(job.folder, source, etag), else: []
    shared = Home.current(source, etag, Response.header(headers, "x-repo-commit"))

    Enum.find_value(own ++ shared, fn path ->
      with {:ok, copy} <- load_copy(source, path, job) do
        # The `:cache_dir` gets every file, as it may be shipped to a machine with no network.
        if path not in own, do: Cache.write(job.folder, source, etag || "", copy.data)
        {:ok, copy.value}
      else
        _ -> nil
      end
    end)
  end

  defp download(source, etag, job) do
    with {:ok, response} <- Transfer.get(job.transfer, source),
         {:ok, _} = loaded <- load(response.body, source.url, job) do
      Cache.write(
        job.folder,
        source,
        etag || Transfer.etag(response.headers) || "",
        response.body
      )

      loaded
    end
  end

  defp public_cause({:error, reason}) when elem(reason, 0) in [:no_file, :no_revision, :no_repo],
    do: {:error, put_elem(reason, 0, :missing)}

  defp public_cause({:error, reason} = error) when elem(reason, 0) in [:unreachable, :silent] do
    {:error, {_cause, message, kind, details}} = Result.detailed(error)
    {:error, {:internal, message, kind, details}}
  end

  defp public_cause(result), do: result
end
