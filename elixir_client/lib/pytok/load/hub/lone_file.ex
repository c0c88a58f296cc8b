defmodule Pytok.Load.Hub.LoneFile do
  @moduledoc false
  # Loads the first of some files that exists, as `from_pretrained` does.

  alias Pytok.Call.Result
  alias Pytok.Load.{Deadline, Files, Policy}
  alias Pytok.Load.Hub.{Cache, Download, Home, Source, Status, Transfer}

  @not_there [:no_file, :no_repo, :missing, :not_found]

  @typedoc "Takes a file's bytes and its name. Only what it accepts is cached."
  @type loader(value) :: (binary(), String.t() -> Result.t(value))

  @doc "Loads the first of `sources` that exists. If all give a 404, the error's cause is `:missing`."
  @spec load([Source.t()], map(), Deadline.t() | nil, loader(value)) :: Result.t(value)
        when value: var
  def load(sources, options, deadline, load) do
    job = %{options: options, folder: options.cache_dir, load: load, copy: nil, transfer: nil}

    case Enum.reject(sources, &(options.use_cache and known_missing?(&1, job))) do
      [] ->
        {:error, {:missing, "resource not found"}}

      [first | _] = sources ->
        download = fn copy ->
          transfer = Transfer.new(options, deadline, copy != nil)
          download_first(sources, %{job | copy: copy, transfer: transfer})
        end

        pinned? = &(&1.source == first and Source.pinned?(first))
        cached = fn -> load_cached(sources, job) end

        first.url
        |> Policy.load(cached, download, use_cache: options.use_cache, pinned: pinned?)
        |> public_cause()
    end
  end

  defp known_missing?(source, job),
    do: Source.pinned?(source) and (Cache.missing?(job.folder, source) or Home.missing?(source))

  # The first copy that loads, or else the error of the first that doesn't, or else `nil`.
  defp load_cached(sources, job) do
    copies =
      for source <- sources,
          path <- Cache.copies(job.folder, source) ++ Home.last_known(source),
          do: {source, path}

    Enum.reduce_while(copies, nil, fn {source, path}, first_error ->
      case load_copy(source, path, job) do
        {:ok, copy} ->
          if Source.pinned?(source) and Cache.copies(job.folder, source) == [],
            do: keep(copy, source, %{}, job)

          {:halt, {:ok, copy}}

        error ->
          {:cont, first_error || error}
      end
    end)
  end

  # A copy that can't be read counts as none.
  defp load_copy(source, path, job) do
    case Files.read(path, job.options.pool) do
      {:ok, [_name, {:bin, data}]} -> load_data(source, data, path, job)
      {:error, reason} = error -> if elem(reason, 0) == :limit, do: error
    end
  end

  defp load_data(_source, data, _name, %{copy: %{data: data} = copy}), do: {:ok, copy}

  defp load_data(source, data, name, job),
    do: Result.map(job.load.(data, name), &%{value: &1, unknown: [], source: source, data: data})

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

  defp fetch(source, job) do
    with {:ok, described} <- describe(source, job),
         {:ok, copy, known} <- reuse(source, described, job) || download(source, described, job) do
      keep(copy, source, known, job)
      {:ok, copy}
    end
  end

  defp download(source, described, job) do
    with {:ok, {data, known}} <- Download.whole(job.transfer, source, described),
         loaded = load_data(source, data, source.url, job),
         {:ok, copy} <- if(known.commit, do: loaded, else: Status.blame_network(loaded)),
         do: {:ok, copy, known}
  end

  # The `:cache_dir` gets every current file, as it may be shipped to a machine with no network.
  defp keep(copy, source, known, job) do
    pinned =
      if known[:commit] && source.repo,
        do: [Source.on_hub(source.repo, known.commit, source.path)]

    Cache.write(job.folder, Enum.uniq([source | pinned || []]), known[:etag] || "", copy.data)
  end

  # A HEAD tells whether a cached copy is current, and gives the size and hash to check. JSON with
  # `use_cache: false` needs neither, as truncated JSON fails to load.
  defp describe(source, job) do
    cond do
      source.repo == nil -> {:ok, nil}
      not job.options.use_cache and Path.extname(source.path) == ".json" -> {:ok, nil}
      true -> Download.describe(job.transfer, source, job.copy != nil)
    end
  end

  # Loads a cached copy of the version that the HEAD described. If none loads, this gives `nil`, and
  # the file is downloaded again.
  defp reuse(source, %{etag: etag} = described, %{options: %{use_cache: true}} = job) do
    own = if etag, do: Cache.copy(job.folder, source, etag), else: []

    Enum.find_value(own ++ Home.current(source, etag, described.commit), fn path ->
      case load_copy(source, path, job) do
        {:ok, copy} -> {:ok, copy, described}
        _ -> nil
      end
    end)
  end

  defp reuse(_source, _described, _job), do: nil

  defp public_cause({:error, reason}) when elem(reason, 0) in [:no_file, :no_revision, :no_repo],
    do: {:error, put_elem(reason, 0, :missing)}

  defp public_cause({:error, reason} = error) when elem(reason, 0) in [:unreachable, :silent] do
    {:error, {_cause, message, kind, details}} = Result.detailed(error)
    {:error, {:internal, message, kind, details}}
  end

  defp public_cause(result), do: result
end
