defmodule Pytok.Load.Hub.Repo do
  @moduledoc false
  # Reads a model's files at one commit: from the caches, and with a `transfer` from the Hub.
  #
  # The Hub's listing names the commit and its files, so an absent one costs no request. Without a
  # listing each file is asked for by name, and what can't be told is noted as unknown.

  @behaviour Pytok.Load.Folder

  alias Pytok.Call.Result
  alias Pytok.Load.{Disk, Folder, Policy}
  alias Pytok.Load.Hub.{Download, Home, Source}

  # Files with these endings are asked for whole, and others by ranges, as they may hold weights.
  @small ~w(.json .jinja .txt .model .tiktoken)

  # transfer   How to reach the Hub, or `nil` to read only the caches.
  # paths      The files in the Hub's listing of `commit`, or `nil` without a listing.
  # files      The files that an earlier load read at this commit, as in `Pytok.Load.Folder`.
  # lists      The subfolders that a load of version 0.2 listed, which stored no `paths`.
  # checked?   Whether the earlier load checked its files' sizes and hashes.
  # named?     Whether any file is known to be of a commit.
  # doubted    The path of a file whose response named no commit. See `check_origin/4`.
  # unknown    The files that could be neither read nor proven absent. "*" is the folder's list.
  @enforce_keys [:repo, :subfolder, :options]
  defstruct [:transfer, :commit, :paths, files: %{}, lists: %{}, etags: %{}] ++
              [checked?: true, named?: false, doubted: nil, unknown: []] ++ @enforce_keys

  @type t :: %__MODULE__{}

  @doc "Where a file is: at the commit if that is known, and else at the revision."
  @spec source(t(), String.t()) :: Source.t()
  def source(repo, path),
    do:
      Source.on_hub(repo.repo, repo.commit || repo.options.revision, "#{repo.subfolder}/#{path}")

  @doc "Whether this cached copy was made with the Hub's listing."
  @spec listed?(t() | nil) :: boolean()
  def listed?(repo), do: repo != nil and (repo.paths != nil or repo.lists != %{})

  @impl true
  def list(%{place: %{paths: nil} = repo}, subfolder) do
    cached = if repo.transfer == nil or subfolder != "", do: Home.list(source(repo, subfolder))

    case repo.lists do
      %{^subfolder => names} -> {names, repo}
      _ -> {cached, note_unknown(repo, String.trim_leading("#{subfolder}/*", "/"))}
    end
  end

  def list(%{place: repo}, subfolder) do
    above = String.split("#{repo.subfolder}/#{subfolder}", "/", trim: true)

    names =
      for path <- repo.paths,
          {^above, [name | _]} <- [Enum.split(String.split(path, "/"), length(above))],
          uniq: true,
          do: name

    {names, repo}
  end

  @impl true
  def read(%{place: repo} = folder, path, count) do
    source = source(repo, path)

    cond do
      absent?(repo, path, source) ->
        {:ok, nil, repo}

      file = enough(repo.files[path], count) || shared(repo, source, count) ->
        {:ok, file, %{repo | named?: repo.commit != nil}}

      repo.transfer ->
        download(folder, path, count)

      true ->
        {:ok, nil, note_unknown(repo, path)}
    end
  end

  defp absent?(%{paths: nil} = repo, path, source) do
    Map.fetch(repo.files, path) == {:ok, nil} or
      (repo.options.filename == nil and uses_cache?(repo) and Home.missing?(source))
  end

  defp absent?(repo, _path, source), do: source.path not in repo.paths

  defp uses_cache?(repo), do: repo.options.use_cache or repo.transfer == nil
  defp note_unknown(repo, name), do: %{repo | unknown: [name | repo.unknown]}

  defp enough({data, size} = file, count)
       when byte_size(data) == size or byte_size(data) >= count,
       do: file

  defp enough(_short_or_none, _count), do: nil

  # The file as Hugging Face's own tools have saved it.
  defp shared(repo, source, count) do
    with true <- uses_cache?(repo),
         [path] <- Home.current(source, nil, repo.commit),
         folder = Disk.open(path, repo.options.pool),
         {:ok, {data, _size} = file, _} <- Disk.read(folder, "", count),
         true <- Folder.gguf?(data) or sound?(data, path, repo.transfer != nil) do
      file
    else
      _ -> nil
    end
  end

  # Whether to trust a file in Hugging Face's cache. A damaged chat template still loads, so its hash
  # is always checked, and one without a hash is used only offline. Other files fail to load if
  # they are damaged, so they are checked only online, where a download can replace them.
  defp sound?(data, path, online?) do
    case {Path.extname(path), Home.etag(path)} do
      {".jinja", nil} -> not online?
      {extension, _etag} when extension != ".jinja" and not online? -> true
      {_extension, etag} -> Policy.intact?(data, nil, etag)
    end
  end

  defp download(%{place: repo} = folder, path, count) do
    start = with {data, _size} <- folder.files[path] || repo.files[path], do: data

    case get(repo, path, start, count) do
      {:ok, {file, known}} ->
        etags = Map.put(repo.etags, path, known.etag)
        repo = %{repo | commit: repo.commit || known.commit, etags: etags}
        with {:ok, repo} <- check_origin(repo, path, file, known), do: {:ok, file, repo}

      {:error, {cause, _message}} = error when cause in [:no_file, :missing] ->
        not_found(repo, path, error)

      error ->
        error
    end
  end

  defp not_found(%{repo: name, options: options} = repo, path, {:error, {cause, _}} = error) do
    details = %{repo: name, path: source(repo, path).path, revision: options.revision}
    message = "#{name} has no #{details.path} at #{options.revision}"

    cond do
      repo.paths -> Download.undelivered(error, source(repo, path))
      options.filename -> Result.error(cause, message, details)
      cause == :no_file -> {:ok, nil, repo}
      true -> {:ok, nil, note_unknown(repo, path)}
    end
  end

  defp get(repo, path, start, count) do
    if start == nil and Path.extname(path) in @small do
      whole(repo, path)
    else
      with {:ok, {{data, _size}, _}} = result <-
             Download.extend(repo.transfer, source(repo, path), start || "", count),
           do: if(Folder.gguf?(data), do: result, else: whole(repo, path))
    end
  end

  defp whole(repo, path) do
    with {:ok, described} <- Download.describe(repo.transfer, source(repo, path), false),
         # The files of a model must be of one commit, however the branch moves.
         commit = repo.commit || unless(repo.options.filename, do: described[:commit]),
         source = source(%{repo | commit: commit}, path),
         {:ok, {data, known}} <- Download.whole(repo.transfer, source, described),
         do: {:ok, {{data, byte_size(data)}, known}}
  end

  # A proxy may answer with a page of its own, which passes the size check if it answered the HEAD
  # too. But the Hub names the commit of every file, so a load fails if only some responses do.
  # A user's client may drop that header on the way to the CDN, so with one an etag is enough.
  defp check_origin(repo, path, {data, _size}, %{commit: commit, etag: etag}) do
    {client, _options} = repo.options.http_client
    own_client? = client in [Tokenizers.HTTPClient, IREE.Tokenizers.HTTPClient]
    doubted? = commit == nil and (own_client? or etag == nil) and not Folder.gguf?(data)
    doubted = if doubted?, do: path, else: repo.doubted
    named? = repo.named? or commit != nil
    message = "the answer for #{doubted} names no commit, so it may be a proxy's"

    if named? and doubted != nil,
      do: {:error, {:unreachable, message}},
      else: {:ok, %{repo | named?: named?, doubted: doubted}}
  end
end
