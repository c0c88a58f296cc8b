defmodule Pytok.Load.Hub.Cache do
  @moduledoc false
  # The `:cache_dir`. Names are digests, so no reply can choose a path.
  #
  #     URL.ETAG      the one copy of a file
  #     URL-missing   marks a file that a commit lacks

  require Logger

  alias Pytok.Load.Files
  alias Pytok.Load.Hub.Source

  @spec path(Path.t(), Source.t(), String.t()) :: Path.t()
  def path(folder, source, etag), do: Path.join(folder, digest(source.url) <> "." <> digest(etag))

  @doc "The paths of a file's copies, whatever their etags."
  @spec copies(Path.t(), Source.t()) :: [Path.t()]
  def copies(folder, source) do
    prefix = digest(source.url) <> "."

    case File.ls(folder) do
      {:ok, names} ->
        for name <- names, String.starts_with?(name, prefix), do: Path.join(folder, name)

      {:error, _} ->
        []
    end
  end

  @doc "A folder that can't be written is no reason to fail a download."
  @spec write(Path.t(), Source.t(), String.t(), binary()) :: :ok
  def write(folder, source, etag, data) do
    File.mkdir_p(folder)

    case Files.write(path(folder, source, etag), data) do
      {:ok, path} -> Enum.each(copies(folder, source) -- [path], &File.rm/1)
      {:error, {_kind, message}} -> Logger.warning("the tokenizer was not cached: #{message}")
    end
  end

  @spec mark_missing(Path.t(), Source.t()) :: :ok | {:error, File.posix()}
  def mark_missing(folder, source),
    do: with(:ok <- File.mkdir_p(folder), do: File.write(marker(folder, source), ""))

  @spec missing?(Path.t(), Source.t()) :: boolean()
  def missing?(folder, source), do: File.exists?(marker(folder, source))

  defp marker(folder, source), do: Path.join(folder, digest(source.url) <> "-missing")

  defp digest(text),
    do: :sha256 |> :crypto.hash(text) |> binary_part(0, 16) |> Base.encode16(case: :lower)
end
