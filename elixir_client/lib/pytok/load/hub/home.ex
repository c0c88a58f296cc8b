defmodule Pytok.Load.Hub.Home do
  @moduledoc false
  # What Hugging Face's own tools keep on disk: the login's token, and their cache. It is only read.
  #
  #     hub/models--OWNER--NAME/refs/REVISION           holds a commit hash
  #                             snapshots/COMMIT/PATH   the file at that commit
  #                             blobs/ETAG              the same file, by its etag
  #                             .no_exist/COMMIT/PATH   marks a file that the commit lacks
  #                             pytok_port/COMMIT.json  the commit's listing

  alias Pytok.Load.Env
  alias Pytok.Load.Hub.Source

  @spec token() :: String.t() | nil
  def token, do: Env.get(~w(HF_TOKEN HUGGING_FACE_HUB_TOKEN)) || saved_token()

  defp saved_token do
    unless Env.on?("HF_HUB_DISABLE_IMPLICIT_TOKEN"),
      do: read_line(path_in("HF_TOKEN_PATH") || Path.join(home(), "token"))
  end

  @doc "The commit that the source's revision last had."
  @spec commit(Source.t()) :: String.t() | nil
  def commit(source) do
    known = Enum.map(in_repo(source, ["refs", source.revision]), &read_line/1)
    Enum.find([source.revision | known], &Source.commit?/1)
  end

  @doc "Where the file would be at that commit."
  @spec last_known(Source.t()) :: [Path.t()]
  def last_known(source), do: current(source, nil, commit(source))

  @doc "The cached names in a folder of a commit."
  @spec list(Source.t()) :: [String.t()]
  def list(source) do
    for path <- current(source, nil, source.revision),
        {:ok, names} <- [File.ls(path)],
        name <- names,
        do: name
  end

  @doc "The Hub's listing of a commit, if our Python package has saved it."
  @spec listing(Source.t()) :: String.t() | nil
  def listing(source),
    do: Enum.find_value(in_repo(source, ["pytok_port", "#{source.revision}.json"]), &read_line/1)

  @doc "The etag of a snapshot's file, if that is a link to its blob."
  @spec etag(Path.t()) :: String.t() | nil
  def etag(path),
    do: with({:ok, blob} <- File.read_link(path), do: Path.basename(blob), else: (_ -> nil))

  @doc "Where the file would be with the etag or the commit that the Hub has just named."
  @spec current(Source.t(), String.t() | nil, String.t() | nil) :: [Path.t()]
  def current(source, etag, commit) do
    blob = etag && Source.bare_etag(etag)
    in_repo(source, ["blobs", blob]) ++ in_repo(source, ["snapshots", commit, source.path])
  end

  @doc "Whether a pinned file is known not to exist."
  @spec missing?(Source.t()) :: boolean()
  def missing?(source),
    do: Enum.any?(in_repo(source, [".no_exist", source.revision, source.path]), &File.exists?/1)

  # A path in the repository's cache, as a list of one. Some names come from a server, so the list is
  # empty if one has "..". It is also empty if one is `nil`.
  defp in_repo(source, names) do
    if source.repo && Enum.all?(names, &(&1 && ".." not in String.split(&1, ["/", "\\"]))) do
      cache = path_in(~w(HF_HUB_CACHE HUGGINGFACE_HUB_CACHE)) || Path.join(home(), "hub")
      [Path.join([cache, "models--" <> String.replace(source.repo, "/", "--") | names])]
    else
      []
    end
  end

  defp home do
    path_in("HF_HOME") ||
      Path.join(path_in("XDG_CACHE_HOME") || expand("~/.cache"), "huggingface")
  end

  defp path_in(variables), do: if(path = Env.get(variables), do: expand(path))

  # `Path.expand/1` raises for a user with no home folder, as a release may run under.
  defp expand(path), do: if(System.user_home(), do: Path.expand(path), else: path)

  defp read_line(path) do
    with {:ok, text} <- File.read(path),
         line when line != "" <- text |> String.trim_leading("\uFEFF") |> String.trim() do
      line
    else
      _ -> nil
    end
  end
end
