defmodule Pytok.Load.HubCache do
  @moduledoc false
  # One file for each URL, named by digests of the URL and the etag, so no reply can choose a path.

  require Logger

  @doc "The bytes and path of the cached file with this etag, or with `:any`."
  @spec read(Path.t(), String.t(), String.t() | :any) :: {binary(), String.t()} | nil
  def read(folder, url, etag) do
    paths = if etag == :any, do: versions(folder, url), else: [path(folder, url, etag)]

    Enum.find_value(paths, fn path ->
      case File.read(path) do
        {:ok, data} -> {data, path}
        {:error, _} -> nil
      end
    end)
  end

  @doc "A folder that can't be written is no reason to fail a download."
  @spec write(Path.t(), String.t(), String.t(), binary()) :: :ok
  def write(folder, url, etag, data) do
    File.mkdir_p(folder)

    case Pytok.Load.Files.write(path(folder, url, etag), data) do
      {:ok, path} -> Enum.each(versions(folder, url) -- [path], &File.rm/1)
      {:error, {_kind, message}} -> Logger.warning("the tokenizer was not cached: #{message}")
    end
  end

  defp versions(folder, url) do
    prefix = digest(url) <> "."

    case File.ls(folder) do
      {:ok, names} ->
        for name <- names, String.starts_with?(name, prefix), do: Path.join(folder, name)

      {:error, _} ->
        []
    end
  end

  defp path(folder, url, etag), do: Path.join(folder, digest(url) <> "." <> digest(etag))

  defp digest(text),
    do: :sha256 |> :crypto.hash(text) |> binary_part(0, 16) |> Base.encode16(case: :lower)
end
