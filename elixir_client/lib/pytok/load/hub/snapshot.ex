defmodule Pytok.Load.Hub.Snapshot do
  @moduledoc false
  # Chooses between a cached copy of a model's files and a download. docs/hub.md has the rules.
  #
  # All that one load has read is one file of the cache, with what it found absent. So a failed
  # download or another writer never leaves files of two commits together.

  @behaviour Pytok.Load.Folder

  require Logger

  alias Pytok.Call.{Msgpack, Result}
  alias Pytok.Load.{Deadline, Disk, Env, Folder}
  alias Pytok.Load.Hub.{Cache, Home, Repo, Source, Transfer}

  @version 1

  @spec load(String.t(), map(), Deadline.t() | nil) :: Result.t(Tokenizers.Tokenizer.t())
  def load(repo, options, deadline) do
    offline? = Env.on?("HF_HUB_OFFLINE")
    folder = Repo.new(repo, options, Transfer.new(options, deadline))
    use_cache? = options.use_cache or offline?
    cached = if use_cache?, do: load_own(folder, options, deadline)
    shared = fn -> if use_cache?, do: load_shared(folder, options, deadline) end

    case cached do
      {:ok, {tokenizer, copy}} ->
        if offline? or Source.commit?(options.revision),
          do: {:ok, tokenizer},
          else:
            folder |> start_clock(true) |> refresh(copy, tokenizer) |> or_else(fn -> cached end)

      _unusable when offline? ->
        message = "#{folder.name} is not in the cache, and HF_HUB_OFFLINE is set"
        not_cached = {:error, {:unreachable, message, :not_found, %{}}}
        Result.map(shared.() || cached || not_cached, &elem(&1, 0))

      _unusable ->
        folder |> start_clock(false) |> download() |> or_else(shared)
    end
  end

  defp start_clock(folder, cached?),
    do: update_in(folder.place.transfer, &Transfer.start_clock(&1, cached?))

  # These causes are facts about the repository. Any other may be the network's.
  defp or_else({:error, reason} = error, _copy)
       when elem(reason, 0) in [:no_file, :no_revision, :limit],
       do: error

  defp or_else({:error, _} = error, copy) do
    case copy.() do
      {:ok, {tokenizer, folder}} ->
        {:error, reason} = Result.plain(error)
        Logger.warning("using the cached #{folder.name}, as it could not be refreshed: #{reason}")
        {:ok, tokenizer}

      _ ->
        error
    end
  end

  defp or_else(loaded, _copy), do: loaded

  defp refresh(folder, copy, tokenizer) do
    case compare(folder.place, copy.place, for({path, {_, _}} <- copy.files, do: path)) do
      :same -> {:ok, tokenizer}
      :changed -> download(folder)
      error -> error
    end
  end

  # One request tells the commit. A mirror that names none is asked for each file's etag.
  defp compare(_place, _known, []), do: :same

  defp compare(place, known, [path | others]) do
    case Transfer.head(place.transfer, Repo.source(place, path)) do
      {:ok, %{headers: headers}} ->
        {commit, etag} = {Repo.commit(headers), Transfer.etag(headers)}

        cond do
          commit -> if commit == known.commit, do: :same, else: :changed
          etag && etag == known.etags[path] -> compare(place, known, others)
          true -> :changed
        end

      # The file may be gone, or the mirror may answer only a GET.
      {:error, reason} when elem(reason, 0) in [:no_file, :missing, :permission_denied, :invalid] ->
        :changed

      error ->
        error
    end
  end

  defp download(%{place: %{options: options, transfer: transfer}} = folder) do
    deadline = if transfer.strict?, do: transfer.deadline

    with {:ok, folder} <- Repo.open(folder),
         {:ok, {tokenizer, read}} <- Folder.load(folder, options, deadline) do
      record = [
        @version,
        read.place.commit,
        read.place.etags,
        read.lists,
        Folder.wire_files(read)
      ]

      Cache.write(options.cache_dir, key(folder), "", Msgpack.pack(record))
      {:ok, tokenizer}
    end
  end

  defp key(folder) do
    source = Repo.source(%{folder.place | commit: nil}, folder.only || "")
    %{source | url: source.url <> "#snapshot"}
  end

  # A copy that can't be read counts as none.
  defp load_own(folder, options, deadline) do
    with [path] <- Cache.copy(options.cache_dir, key(folder), ""),
         {:ok, data} <- File.read(path),
         {:ok, [@version, commit, %{} = etags, %{} = lists, %{} = files]} <- Msgpack.decode(data) do
      files = Map.new(files, fn {path, file} -> {path, with([a, b] <- file, do: {a, b})} end)
      place = %{commit: commit, etags: etags}
      copy = %{folder | reader: __MODULE__, place: place, lists: lists, files: files}
      Folder.load(copy, options, deadline)
    else
      _ -> nil
    end
  end

  @impl true
  def read(folder, path, _count),
    do:
      {:error,
       {:unreachable, "the cached copy of #{folder.name} lacks #{path}", :not_found,
        %{path: path}}}

  @impl true
  def list(_folder, _subfolder), do: nil

  # Hugging Face's own tools save only the files that they were asked for. A tokenizer.json that
  # came alone would load without its config, so there has to be a sign that more was asked for.
  defp load_shared(folder, options, deadline) do
    sign = Repo.source(folder.place, folder.only || "tokenizer_config.json")

    with [path] <- Home.last_known(sign),
         true <- File.exists?(path) do
      path = if folder.only, do: path, else: Path.dirname(path)
      path |> Disk.open(options.pool) |> Folder.load(options, deadline)
    else
      _ -> nil
    end
  end
end
