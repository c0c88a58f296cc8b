defmodule IREE.Tokenizers.Model do
  @moduledoc """
  A model as plain data, for `IREE.Tokenizers.Tokenizer.init/1`, which checks it.

  `spec` has its tables and options, and `info` its sizes and options. Both have string keys.
  """

  alias Pytok.Call.{Client, Result}
  alias Pytok.Load.Files

  defstruct [:type, spec: %{}, info: %{}]

  @type t :: %__MODULE__{type: String.t(), spec: map(), info: map()}

  @typedoc "A POSIX reason, `:invalid_vocab` for JSON that is no object, or what else is wrong."
  @type file_error :: {:error, atom() | %ArgumentError{}}

  @doc """
  The model's `"model_type"`, sizes and options, as a map with string keys.

  A model that `IREE.Tokenizers.Tokenizer.get_model/1` read from a file has only its type here.

      iex> {:ok, model} = IREE.Tokenizers.Model.WordPiece.init(%{"[UNK]" => 0, "a" => 1})
      iex> model |> IREE.Tokenizers.Model.info() |> Map.take(["model_type", "vocab_size"])
      %{"model_type" => "WordPiece", "vocab_size" => 2}
  """
  @spec info(t()) :: map()
  def info(%__MODULE__{info: info}), do: info

  @doc false
  @spec new(String.t(), map(), map()) :: t()
  def new(type, options, tables) do
    options = Map.new(options, fn {name, value} -> {"#{name}", value} end)
    merge_count = for {"merges", merges} <- tables, into: %{}, do: {"merge_count", length(merges)}

    sizes =
      Map.merge(merge_count, %{"model_type" => type, "vocab_size" => Enum.count(tables["vocab"])})

    %__MODULE__{type: type, spec: Map.merge(options, tables), info: Map.merge(options, sizes)}
  end

  @doc false
  @spec read_files(map(), [Path.t()]) :: {:ok, map()} | file_error()
  def read_files(options, paths) do
    case options |> read_definition(paths) |> Result.brief() do
      {:ok, _definition} = read -> read
      {:error, {{:file, posix}, _message}} -> {:error, posix}
      {:error, {:vocabulary, _message}} -> {:error, :invalid_vocab}
      {:error, {_kind, message}} -> {:error, ArgumentError.exception(message)}
      {:error, _transport} = error -> error
    end
  end

  defp read_definition(options, paths) do
    with {:ok, files} <- Result.collect(paths, &Files.read/1),
         do: Client.call(Pytok.Pool, :read_model, [options, files])
  end

  defimpl Inspect do
    def inspect(model, opts), do: Pytok.Support.Inspection.doc(model, model.info, opts)
  end
end
