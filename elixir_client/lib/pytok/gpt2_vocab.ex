defmodule Pytok.Gpt2Vocab do
  @moduledoc """
  GPT-2's vocabulary, after rust-tokenizers.

  `<|endoftext|>` is its unknown, BOS and EOS token, and its one special value. Each field can
  also be read with the function of its name.
  """

  alias Pytok.Call.{Client, Result}
  alias Pytok.Load.Files

  @end_of_text "<|endoftext|>"

  @derive {Inspect, only: [:special_values]}
  defstruct [:values, :indices, :special_values, :special_indices] ++
              [unknown_value: @end_of_text, bos_value: @end_of_text, eos_value: @end_of_text]

  @type ids :: %{String.t() => non_neg_integer()}
  @type tokens :: %{non_neg_integer() => String.t()}

  @type t :: %__MODULE__{
          values: ids(),
          indices: tokens(),
          special_values: ids(),
          special_indices: tokens(),
          unknown_value: String.t(),
          bos_value: String.t(),
          eos_value: String.t()
        }

  @doc "Reads vocab.json. A file without `<|endoftext|>` is an error."
  @spec from_file(Path.t()) :: {:ok, t()} | {:error, Pytok.Error.reason()}
  def from_file(path) do
    with {:ok, file} <- Files.read(path),
         {:ok, values} <- Client.call(Pytok.Pool, :gpt2_vocab, [file]) do
      special = Map.take(values, [@end_of_text])

      {:ok,
       %__MODULE__{
         values: values,
         indices: invert(values),
         special_values: special,
         special_indices: invert(special)
       }}
    end
    |> Result.plain()
  end

  @doc "A token's id, or the unknown token's."
  @spec token_to_id(t(), String.t()) :: non_neg_integer()
  def token_to_id(%__MODULE__{values: values}, token), do: values[token] || values[@end_of_text]

  @doc "An id's token, or the unknown token."
  @spec id_to_token(t(), integer()) :: String.t()
  def id_to_token(%__MODULE__{indices: indices}, id), do: Map.get(indices, id, @end_of_text)

  for {field, type, doc} <- [
        {:values, quote(do: ids()), "Each token's id."},
        {:indices, quote(do: tokens()), "Each id's token."},
        {:special_values, quote(do: ids()), "Each special token's id."},
        {:special_indices, quote(do: tokens()), "Each special id's token."},
        {:unknown_value, quote(do: String.t()), "The unknown token."},
        {:bos_value, quote(do: String.t()), "The token that begins a text."},
        {:eos_value, quote(do: String.t()), "The token that ends a text."}
      ] do
    @doc doc
    @spec unquote(field)(t()) :: unquote(type)
    def unquote(field)(%__MODULE__{unquote(field) => value}), do: value
  end

  defp invert(ids), do: Map.new(ids, fn {token, id} -> {id, token} end)
end
