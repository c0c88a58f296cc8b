defmodule IREE.Tokenizers.Model.BPE do
  @moduledoc "Byte-pair encoding, with the options of `Tokenizers.Model.BPE`."

  alias IREE.Tokenizers.Model
  alias Pytok.Definition.ModelOptions
  alias Pytok.Support.Options

  @type options :: keyword()

  @doc """
  Makes a model from a map of tokens to ids, and a list of `{left, right}` merges, best first.

  Raises `ArgumentError` for a bad option. `IREE.Tokenizers.Tokenizer.init/1` checks the tokens and
  merges.

      iex> {:ok, model} = IREE.Tokenizers.Model.BPE.init(%{"a" => 0, "b" => 1, "ab" => 2}, [{"a", "b"}])
      iex> {:ok, tokenizer} = IREE.Tokenizers.Tokenizer.init(model)
      iex> {:ok, encoding} = IREE.Tokenizers.Tokenizer.encode(tokenizer, "aab")
      iex> encoding.tokens
      ["a", "ab"]
  """
  @spec init(%{String.t() => non_neg_integer()}, [{String.t(), String.t()}], options()) ::
          {:ok, Model.t()}
  def init(vocab, merges, opts \\ []) when is_map(vocab) and is_list(merges) do
    {dropout, options} = opts |> Options.read!(ModelOptions.bpe()) |> Map.pop!(:dropout)
    tables = %{"vocab" => vocab, "merges" => ModelOptions.rows(merges)}
    tables = if dropout, do: Map.put(tables, "dropout", dropout), else: tables
    {:ok, Model.new("BPE", Map.delete(options, :cache_capacity), tables)}
  end

  @doc """
  A model with no tokens and no merges, and the default options.
  """
  @spec empty() :: {:ok, Model.t()}
  def empty, do: init(%{}, [])

  @doc """
  Reads vocab.json and merges.txt, with the options of `init/3`.

  It doesn't raise: a bad option is an error too, as `t:IREE.Tokenizers.Model.file_error/0` lists.

      iex> IREE.Tokenizers.Model.BPE.from_file("no/vocab.json", "no/merges.txt")
      {:error, :enoent}
  """
  @spec from_file(Path.t(), Path.t(), options()) :: {:ok, Model.t()} | Model.file_error()
  def from_file(vocab_path, merges_path, opts \\ []) do
    Options.check!(
      [vocab_path, merges_path],
      {:list, {:or, [:string, {:list, :any}]}},
      "the paths"
    )

    options = opts |> Options.read!(ModelOptions.bpe()) |> Map.put(:type, "BPE")

    with {:ok, read} <- Model.read_files(options, [vocab_path, merges_path]),
         do: init(read["vocab"], read["merges"], opts)
  rescue
    error in ArgumentError -> {:error, error}
  end
end
