defmodule Pytok.Load.Files do
  @moduledoc false
  # Files are read and written here, not by workers, which may be on another machine.

  alias Pytok.Call.Result
  alias Pytok.Pool.{Config, Directory}

  @block_bytes 65_536
  @bad_paths [:eisdir, :enotdir, :eexist, :enametoolong, :eloop, :einval, :badarg]

  @doc "A file as a request carries it: its name and its bytes."
  @spec read(Path.t(), Pytok.pool()) :: Result.t(list())
  def read(path, pool \\ Pytok.Pool) do
    name = IO.chardata_to_string(path)
    limit = Directory.config(pool).max_file_bytes

    # A pipe or a device states no size and may never end, so reading stops one byte past the limit.
    with {:ok, %{size: size}} <- posix(File.stat(name), "read", name),
         :ok <- check_size(size, name, pool),
         {:ok, data} <- posix(read_start(name, size, limit + 1), "read", name),
         do: wrap(data, name, pool)
  end

  defp read_start(name, stated_size, most) do
    read = &read_blocks(&1, max(stated_size, @block_bytes), most, [])
    with {:ok, result} <- File.open(name, [:read, :raw, :binary], read), do: result
  end

  defp read_blocks(file, block_bytes, left, blocks) do
    case if(left == 0, do: :eof, else: :file.read(file, min(block_bytes, left))) do
      {:ok, block} -> read_blocks(file, @block_bytes, left - byte_size(block), [block | blocks])
      :eof -> {:ok, join(blocks)}
      error -> error
    end
  end

  # A regular file comes in one block, which needs no copy.
  defp join([whole]), do: whole
  defp join(blocks), do: blocks |> Enum.reverse() |> IO.iodata_to_binary()

  @spec wrap(binary(), String.t() | nil, Pytok.pool()) :: Result.t(list())
  def wrap(data, name, pool) do
    with :ok <- check_size(byte_size(data), name || "the data", pool),
         do: {:ok, [name && printable(name), {:bin, data}]}
  end

  defp check_size(size, name, pool),
    do: Config.check_limit(Directory.config(pool), :max_file_bytes, size, "the size of #{name}")

  @doc "A name as valid text, for messages."
  @spec printable(binary()) :: String.t()
  def printable(name),
    do: if(String.valid?(name), do: name, else: inspect(name, binaries: :as_strings))

  @doc "Writes atomically: a reader sees the old file or the new one, and never half of it."
  @spec write(Path.t(), iodata()) :: Result.t(String.t())
  def write(path, data) do
    name = IO.chardata_to_string(path)

    draft =
      Path.join(Path.dirname(name), ".draft-" <> Base.encode16(:crypto.strong_rand_bytes(8)))

    with :ok <- File.write(draft, data, [:sync]), :ok <- File.rename(draft, name) do
      {:ok, name}
    else
      error ->
        File.rm(draft)
        posix(error, "write", name)
    end
  end

  @spec make_folder(String.t()) :: :ok | Result.error()
  def make_folder(path), do: posix(File.mkdir_p(path), "make the folder", path)

  @spec remove(String.t()) :: Result.t(String.t())
  def remove(path), do: with(:ok <- posix(File.rm(path), "remove", path), do: {:ok, path})

  defp posix({:error, reason}, action, name) do
    message = "could not #{action} #{name}: #{:file.format_error(reason)}"
    {:error, {{:file, reason}, message, kind(reason, action), %{path: name, posix: reason}}}
  end

  defp posix(ok, _action, _name), do: ok

  defp kind(:enoent, _action), do: :not_found
  defp kind(:enotdir, "read"), do: :not_found
  defp kind(reason, _action) when reason in @bad_paths, do: :invalid_input
  defp kind(_denied_or_full, _action), do: :unavailable
end
