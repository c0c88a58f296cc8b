defmodule Pytok.NaiveTokenizer do
  @moduledoc """
  A word-level baseline, after the eld_llm crate.

  Id 0 is `" "`, the words of the first corpus follow in the order they are seen, and then comes
  the unknown token, `"<UNK>"`. Unlike the original, it lowercases words when it trains, as it
  does when it looks them up, and further training adds words while every id stays.
  """

  alias Pytok.Call.{Batch, Client, Result}
  alias Pytok.Definition.Value
  alias Pytok.Load.Files

  @derive {Inspect, only: [:corpus, :tokenizer_path]}
  defstruct [
    :tokenizer_path,
    :unknown_token_id,
    :tokenizer,
    string_to_id: %{},
    id_to_string: %{},
    corpus: %{}
  ]

  @type t :: %__MODULE__{}
  @type error :: {:error, Pytok.Error.reason()}

  @untrained {:error, "the tokenizer is not trained"}

  @doc "An untrained tokenizer. `path` is that of its saved file."
  @spec new(Path.t() | nil) :: t()
  def new(path \\ nil), do: %__MODULE__{tokenizer_path: path && IO.chardata_to_string(path)}

  @doc """
  Adds the words of a UTF-8 file. The metrics have the `:training_time` in seconds.

  A file that can't be read gives `{:error, message}`. `corpus_name` is the file's key in
  `corpus/1`.
  """
  @spec train(t(), Path.t(), String.t()) :: {:ok, t(), %{training_time: float()}} | error()
  def train(%__MODULE__{} = naive, path, corpus_name) when is_binary(corpus_name) do
    arguments = [
      fields(naive),
      Path.expand(path),
      Pytok.Definition.Component.string!(corpus_name)
    ]

    with {:ok, [reply, metrics]} <-
           Pytok.Pool |> Client.call_alone(:naive_train, arguments) |> Result.plain(),
         do:
           {:ok, from_wire(reply, naive.tokenizer_path),
            %{training_time: metrics["training_time"]}}
  end

  @doc """
  Gives an id to each run of whitespace and each run of other characters, lowercased.

  A word that was never seen gets the unknown token's id. An untrained tokenizer gives an error.

      iex> Pytok.NaiveTokenizer.encode(Pytok.NaiveTokenizer.new(), "hi")
      {:error, "the tokenizer is not trained"}
  """
  @spec encode(t(), String.t()) :: {:ok, [non_neg_integer()]} | error()
  def encode(%__MODULE__{tokenizer: nil}, _text), do: @untrained

  def encode(%__MODULE__{tokenizer: tokenizer}, text) do
    with {:ok, [ids]} <-
           Batch.texts(tokenizer, :ids, [text], %{
             add_special_tokens: false,
             special_tokens: :match,
             timeout: nil
           }) do
      Batch.unpack_ids(ids, tokenizer.pool)
    end
    |> Result.plain()
  end

  @doc """
  Joins the tokens, with the unknown token for an unknown id.

  An untrained tokenizer gives `{:error, message}`.
  """
  @spec decode(t(), [integer()]) :: {:ok, String.t()} | error()
  def decode(%__MODULE__{tokenizer: nil}, _ids), do: @untrained

  def decode(%__MODULE__{} = naive, ids) do
    known =
      for id <- ids,
          do: if(is_map_key(naive.id_to_string, id), do: id, else: naive.unknown_token_id)

    Tokenizers.Tokenizer.decode(naive.tokenizer, known)
  end

  @doc """
  Writes JSON atomically, and gives the tokenizer with this as its path.

  A path that can't be written gives `{:error, message}`.
  """
  @spec save(t(), Path.t()) :: {:ok, t()} | error()
  def save(%__MODULE__{} = naive, path) do
    saved = %{naive | tokenizer_path: IO.chardata_to_string(path)}

    with {:ok, json} <- Client.call(Pytok.Pool, :naive_save, [fields(saved)]),
         {:ok, _path} <- Files.write(path, json) do
      {:ok, saved}
    end
    |> Result.plain()
  end

  @doc """
  Reads what `save/2` wrote.

  A missing or malformed file gives `{:error, message}`.
  """
  @spec load(Path.t()) :: {:ok, t()} | error()
  def load(path) do
    with {:ok, file} <- Files.read(path),
         {:ok, reply} <- Client.call(Pytok.Pool, :naive_load, [file]) do
      {:ok, from_wire(reply, IO.chardata_to_string(path))}
    end
    |> Result.plain()
  end

  @doc "The name of this kind of tokenizer."
  @spec name(t()) :: String.t()
  def name(%__MODULE__{}), do: "NaiveTokenizer"

  @doc "The size in bytes of each corpus, by name."
  @spec corpus(t()) :: %{String.t() => non_neg_integer()}
  def corpus(%__MODULE__{corpus: corpus}), do: corpus

  @doc "The number of tokens."
  @spec vocab_size(t()) :: non_neg_integer()
  def vocab_size(%__MODULE__{string_to_id: ids}), do: map_size(ids)

  @doc "The tokens, in the order of their ids."
  @spec vocab_tokens(t()) :: [String.t()]
  def vocab_tokens(%__MODULE__{id_to_string: tokens}),
    do: for({_id, token} <- Enum.sort(tokens), do: token)

  @doc "The size in bytes of the saved file, or 0 if there is none."
  @spec size(t()) :: non_neg_integer()
  def size(%__MODULE__{tokenizer_path: path}),
    do: if(path && File.regular?(path), do: File.stat!(path).size, else: 0)

  defp fields(naive),
    do: Map.take(naive, [:tokenizer_path, :string_to_id, :unknown_token_id, :corpus])

  defp from_wire(reply, path) do
    %__MODULE__{
      tokenizer_path: path,
      string_to_id: reply["string_to_id"],
      id_to_string: Map.new(reply["string_to_id"], fn {token, id} -> {id, token} end),
      unknown_token_id: reply["unknown_token_id"],
      corpus: reply["corpus"],
      tokenizer: reply["tokenizer"] && Value.from_wire(reply["tokenizer"], Pytok.Pool)
    }
  end
end
