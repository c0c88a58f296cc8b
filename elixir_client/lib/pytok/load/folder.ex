defmodule Pytok.Load.Folder do
  @moduledoc false
  # Loads a model's files, wherever they are. A worker says which it needs, and a reader gets them.
  #
  # The worker remembers nothing between rounds, so each request carries all that is known.

  require Logger

  alias Pytok.Call.{Client, Result}
  alias Pytok.Definition.Value
  alias Pytok.Load.{Deadline, Files}

  # `only` names the one file to load. `files` has `nil` for one that isn't there, and `lists` has
  # it for a subfolder that can't be listed. `place` is the reader's own state.
  @enforce_keys [:name, :reader, :place]
  defstruct [:name, :reader, :place, :only, files: %{}, lists: %{}]

  @type t :: %__MODULE__{}
  @typedoc "A file's bytes, or the first of them, and the size of all of it."
  @type file :: {binary(), non_neg_integer()}

  @doc "Gives all of a file, or if it is a GGUF file, its first `count` bytes."
  @callback read(t(), path :: String.t(), count :: pos_integer()) ::
              {:ok, file() | nil, place :: term()} | Result.error()
  @callback list(t(), subfolder :: String.t()) :: {[String.t()] | nil, place :: term()}

  @doc "Gives the result, and the folder with all that was read for it."
  @spec load(t(), map(), Deadline.t() | nil) :: {Result.t(Tokenizers.Tokenizer.t()), t()}
  def load(folder, options, deadline) do
    timeout = deadline && Client.time_left(deadline)

    with {:ok, %{"needs" => needs}} <-
           Client.call(options.pool, :load_folder, arguments(folder, options), timeout: timeout),
         {:ok, folder} <- fetch(folder, needs) do
      load(folder, options, deadline)
    else
      {:ok, loaded} ->
        for warning <- loaded["warnings"] || [], do: Logger.warning(warning)
        {{:ok, Value.from_wire(loaded, options.pool)}, folder}

      error ->
        {error, folder}
    end
  end

  @doc "Whether a file that starts so is GGUF, of which only the metadata before the weights is read."
  @spec gguf?(binary()) :: boolean()
  def gguf?(start), do: match?("GGUF" <> _, start)

  @doc "The files as a request carries them."
  @spec wire_files(t()) :: map()
  def wire_files(folder) do
    Map.new(folder.files, fn {path, file} ->
      {path, with({data, size} <- file, do: [{:bin, data}, size])}
    end)
  end

  defp arguments(folder, options) do
    [
      Files.printable(folder.name),
      wire_files(folder),
      folder.lists,
      folder.only,
      options.format,
      [options.tiktoken_encoding, options.tiktoken_pattern, options.tiktoken_special_tokens]
    ]
  end

  defp fetch(folder, %{"files" => files, "lists" => subfolders} = needs) do
    optional = Map.get(needs, "optional", [])
    files = files ++ optional

    folder =
      Enum.reduce(subfolders, folder, fn subfolder, folder ->
        {names, place} = folder.reader.list(folder, subfolder)
        %{folder | lists: Map.put(folder.lists, subfolder, names), place: place}
      end)

    Enum.reduce_while(files, {:ok, folder}, fn [path, count], {:ok, folder} ->
      case folder.reader.read(folder, path, count) do
        {:ok, file, place} ->
          {:cont, {:ok, %{folder | files: Map.put(folder.files, path, file), place: place}}}

        error ->
          if [path, count] in optional and unreadable?(error),
            do: {:cont, {:ok, %{folder | files: Map.put(folder.files, path, nil)}}},
            else: {:halt, error}
      end
    end)
  end

  # An optional file is skipped if the disk refuses it or it is too large. After a fault of the
  # network it is not, as the cache would then record the file as absent.
  defp unreadable?({:error, reason}) when is_tuple(reason),
    do: match?({:file, _posix}, elem(reason, 0)) or elem(reason, 0) == :limit

  defp unreadable?(_error), do: false
end
