defmodule Pytok.Load.Hub.Record do
  @moduledoc false
  # Stores all the files that one load has read of a model as a single file in `:cache_dir`. So
  # neither a failed download nor a second writer can mix the files of two commits. It is msgpack:
  #
  #     [2, commit, etags, lists, files, paths]   `files` has `nil` for one that is proven absent
  #     [1, commit, etags, lists, files]          version 0.2's: unchecked, with `nil` for any 404
  #
  # The fields are those of `Pytok.Load.Hub.Repo`.

  alias Pytok.Call.Msgpack
  alias Pytok.Load.Folder
  alias Pytok.Load.Hub.{Cache, Repo}

  @doc "The repo with what a revision's record knows. A record that can't be read counts as none."
  @spec read(Repo.t(), String.t()) :: Repo.t() | nil
  def read(repo, revision) do
    with [path] <- Cache.copy(repo.options.cache_dir, key(repo, revision), ""),
         {:ok, data} <- File.read(path),
         {:ok, [version, commit, %{} = etags, %{} = lists, %{} = files | paths]}
         when version in 1..2 <- Msgpack.decode(data) do
      lists = Map.filter(lists, &elem(&1, 1))

      files =
        for {path, file} <- files,
            file != nil or version == 2 or lists != %{},
            into: %{},
            do: {path, with([data, size] <- file, do: {data, size})}

      known = [commit: commit, etags: etags, lists: lists, files: files, paths: List.first(paths)]
      struct!(repo, [checked?: version == 2] ++ known)
    else
      _ -> nil
    end
  end

  @doc "Keeps a loaded folder for its revision and its commit, and each file for `from_pretrained`."
  @spec write(Folder.t()) :: :ok
  def write(%{place: %{options: %{cache_dir: cache}} = repo} = folder) do
    commits = Enum.uniq([repo.options.revision, repo.commit || repo.options.revision])

    for {path, {data, size}} <- folder.files, byte_size(data) == size, repo.files[path] == nil do
      sources = for commit <- commits, do: Repo.source(%{repo | commit: commit}, path)
      Cache.write(cache, sources, repo.etags[path] || "", data)
    end

    files = folder |> Folder.wire_files() |> Map.drop(repo.unknown)
    record = Msgpack.pack([2, repo.commit, repo.etags, %{}, files, repo.paths])

    # A copy that is made without a listing must not replace one that had it.
    keys =
      for commit <- commits,
          repo.unknown == [] or not Repo.listed?(read(repo, commit)),
          do: key(repo, commit)

    Cache.write(cache, keys, "", record)
  end

  defp key(repo, commit) do
    source = Repo.source(%{repo | commit: commit}, repo.options.filename || "")
    %{source | url: source.url <> "#snapshot"}
  end
end
