defmodule Pytok.Load.Disk do
  @moduledoc false
  # Reads a model's files from a folder on this machine.

  @behaviour Pytok.Load.Folder

  alias Pytok.Load.{Files, Folder}

  @doc "The folder at `path`, or else the one file there."
  @spec open(String.t(), Pytok.pool()) :: Folder.t()
  def open(path, pool) do
    folder = %Folder{name: path, reader: __MODULE__, place: %{path: path, pool: pool}}
    # For a lone file, the name to load is "", which joined to `path` gives the file itself.
    if File.dir?(path), do: folder, else: %{folder | only: ""}
  end

  @impl true
  def read(%{place: place} = folder, name, count) do
    path = Path.join(place.path, name)

    # `lstat` finds a broken link, so reading one is an error. It must not count as an absent file.
    if folder.only == nil and (File.dir?(path) or match?({:error, _}, File.lstat(path))) do
      {:ok, nil, place}
    else
      with {:ok, file} <- read_file(path, count, place.pool), do: {:ok, file, place}
    end
  end

  defp read_file(path, count, pool) do
    with {:ok, %{type: :regular, size: size}} <- File.stat(path),
         {:ok, start} <- File.open(path, [:read, :raw, :binary], &IO.binread(&1, count)),
         true <- is_binary(start) and Folder.gguf?(start) do
      {:ok, {start, if(byte_size(start) < count, do: byte_size(start), else: size)}}
    else
      _ ->
        with {:ok, [_name, {:bin, data}]} <- Files.read(path, pool),
             do: {:ok, {data, byte_size(data)}}
    end
  end

  @impl true
  def list(%{place: place}, subfolder) do
    case File.ls(Path.join(place.path, subfolder)) do
      {:ok, names} -> {names |> Enum.filter(&String.valid?/1) |> Enum.sort(), place}
      {:error, absent} when absent in [:enoent, :enotdir] -> {[], place}
      {:error, _} -> {nil, place}
    end
  end
end
