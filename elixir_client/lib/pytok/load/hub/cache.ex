defmodule Pytok.Load.Hub.Cache do
  @moduledoc false
  # The files in `:cache_dir`. URL and ETAG below are digests, so that a server can't choose a path.
  # A folder of `nil` is a cache that has nothing and keeps nothing.
  #
  #     URL.ETAG      the one copy of a file
  #     URL-missing   marks a file that a commit lacks

  require Logger

  alias Pytok.Load.{Env, Files}
  alias Pytok.Load.Hub.Source

  @type folder :: Path.t() | nil

  @doc "The folder of this name in the user's cache. A service may run as a user who has none."
  @spec default_folder(String.t()) :: folder()
  def default_folder(name) do
    cond do
      Env.get("HOME") -> :filename.basedir(:user_cache, name)
      shared = Env.get("XDG_CACHE_HOME") -> Path.join(shared, name)
      true -> nil
    end
  end

  @doc "The path of a file's copy with this etag, if there is one."
  @spec copy(folder(), Source.t(), String.t()) :: [Path.t()]
  def copy(nil, _source, _etag), do: []
  def copy(folder, source, etag), do: Enum.filter([path(folder, source, etag)], &File.exists?/1)

  @doc "The paths of a file's copies, whatever their etags."
  @spec copies(folder(), Source.t()) :: [Path.t()]
  def copies(nil, _source), do: []

  def copies(folder, source) do
    prefix = digest(source.url) <> "."

    case File.ls(folder) do
      {:ok, names} ->
        for name <- names, String.starts_with?(name, prefix), do: Path.join(folder, name)

      {:error, _} ->
        []
    end
  end

  @doc """
  Stores `data` as the one copy of each source, in one shared file if the disk has hard links.

  If the folder can't be written, this only logs a warning, so that the download still succeeds.
  """
  @spec write(folder(), [Source.t()], String.t(), binary()) :: :ok
  def write(nil, _sources, _etag, _data), do: :ok

  def write(folder, sources, etag, data) do
    File.mkdir_p(folder)

    Enum.each(sources, fn source ->
      path = path(folder, source, etag)

      there? =
        File.read(path) == {:ok, data} or
          (source != hd(sources) and File.ln(path(folder, hd(sources), etag), path) == :ok)

      case if(there?, do: {:ok, path}, else: Files.write(path, data)) do
        {:ok, _} -> Enum.each(copies(folder, source) -- [path], &File.rm/1)
        {:error, error} -> Logger.warning("the tokenizer was not cached: #{elem(error, 1)}")
      end
    end)
  end

  @spec mark_missing(folder(), Source.t()) :: :ok | {:error, File.posix()}
  def mark_missing(nil, _source), do: :ok

  def mark_missing(folder, source),
    do: with(:ok <- File.mkdir_p(folder), do: File.write(marker(folder, source), ""))

  @spec missing?(folder(), Source.t()) :: boolean()
  def missing?(folder, source), do: folder != nil and File.exists?(marker(folder, source))

  defp path(folder, source, etag),
    do: Path.join(folder, digest(source.url) <> "." <> digest(etag))

  defp marker(folder, source), do: Path.join(folder, digest(source.url) <> "-missing")

  defp digest(text),
    do: :sha256 |> :crypto.hash(text) |> binary_part(0, 16) |> Base.encode16(case: :lower)
end
