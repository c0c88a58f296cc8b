defmodule Tokenizers.Model do
  @moduledoc """
  A model splits words into tokens. Make one with `Tokenizers.Model.BPE`,
  `Tokenizers.Model.WordPiece`, `Tokenizers.Model.WordLevel` or `Tokenizers.Model.Unigram`.
  """

  alias Pytok.Call.{Client, Result}
  alias Pytok.Definition.{Parts, Value}
  alias Pytok.Load.Files
  alias Pytok.Support.Options

  defstruct [:part, :info]

  @type t :: %__MODULE__{}
  @type result :: {:ok, t()} | {:error, Pytok.Error.reason()}

  @doc """
  The model's `"model_type"` and options, as a map with string keys. It calls no worker.

      iex> {:ok, model} = Tokenizers.Model.WordLevel.init(%{"?" => 0}, unk_token: "?")
      iex> Tokenizers.Model.info(model)
      %{"model_type" => "wordlevel", "unk_token" => "?"}
  """
  @spec info(t()) :: map()
  def info(%__MODULE__{info: info}) do
    info
    |> Map.drop(["type", "vocab_size", "ignore_merges", "unk_id"])
    |> Map.put("model_type", String.downcase(info["type"]))
  end

  @doc """
  Writes the model's own files, such as vocab.json and merges.txt, and gives their paths.

  The directory must exist. A file that can't be written gives `{:error, message}`. To save a whole
  tokenizer, use `Tokenizers.Tokenizer.save/3`.

  ## Options

    * `:prefix` - with `"my"`, the files' names start with `my-`. Unset by default.
  """
  @spec save(t(), Path.t(), keyword()) :: {:ok, [String.t()]} | {:error, Pytok.Error.reason()}
  def save(%__MODULE__{} = model, directory, opts \\ []) do
    %{prefix: prefix} = Options.native!(opts, prefix: {:string, nil})

    with {:ok, files} <- model |> Value.of_model() |> Value.call(:model_files, []) do
      Result.collect(files, fn [name, text] ->
        Files.write(Path.join(directory, if(prefix, do: "#{prefix}-#{name}", else: name)), text)
      end)
    end
    |> Result.plain()
  end

  @doc false
  @spec build(String.t(), map(), [Path.t()]) :: result()
  def build(type, fields, paths \\ []) do
    with {:ok, files} <- Result.collect(paths, &Files.read/1),
         {:ok, reply} <- Client.call(Pytok.Pool, :model, [Map.put(fields, :type, type), files]) do
      {:ok, %__MODULE__{part: Parts.part_from_wire(reply["model"]), info: reply["model_info"]}}
    end
    |> Result.plain()
  end

  defimpl Inspect do
    def inspect(model, opts), do: Pytok.Support.Inspection.doc(model, @for.info(model), opts)
  end
end
