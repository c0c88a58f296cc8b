defmodule Pytok.Definition.Lookup do
  @moduledoc false
  # Look-ups in a tokenizer's vocabulary. They read its index, and ask a worker only if an earlier
  # release made or changed the value, which then has no index of its parts.

  alias Pytok.Call.Result
  alias Pytok.Definition.{TokenIds, Value}
  alias Tokenizers.Tokenizer

  @spec id_to_token(Tokenizer.t(), integer()) :: Result.t(String.t() | nil)
  def id_to_token(_tokenizer, token_id) when token_id not in 0..0xFFFFFFFF, do: {:ok, nil}

  def id_to_token(tokenizer, token_id) do
    case Value.index(tokenizer) do
      nil -> Value.call(tokenizer, :id_to_token, [token_id])
      index -> {:ok, TokenIds.id_to_token(index, tokenizer.parts, token_id)}
    end
  end

  @spec token_to_id(Tokenizer.t(), binary()) :: Result.t(non_neg_integer() | nil)
  def token_to_id(tokenizer, token) do
    cond do
      index = Value.index(tokenizer) -> {:ok, TokenIds.token_to_id(index, tokenizer.parts, token)}
      String.valid?(token) -> Value.call(tokenizer, :token_to_id, [{:bin, token}])
      true -> {:ok, nil}
    end
  end

  @spec vocab_size(Tokenizer.t(), boolean(), timeout() | nil) :: Result.t(non_neg_integer())
  def vocab_size(tokenizer, with_added, timeout) do
    case Value.index(tokenizer) do
      nil -> Value.call(tokenizer, :vocab_size, [with_added], timeout)
      index -> {:ok, TokenIds.vocab_size(index, with_added)}
    end
  end

  @doc "The id of the model's own unknown token."
  @spec unknown_id(Tokenizer.t()) :: Result.t(non_neg_integer() | nil)
  def unknown_id(tokenizer) do
    case {Value.index(tokenizer), tokenizer.model_info} do
      {nil, _info} ->
        Value.call(tokenizer, :unknown_id, [])

      {index, %{"unk_token" => token}} when token != nil ->
        {:ok, TokenIds.model_id(index, tokenizer.parts, token)}

      {_index, info} ->
        {:ok, info["unk_id"]}
    end
  end
end
