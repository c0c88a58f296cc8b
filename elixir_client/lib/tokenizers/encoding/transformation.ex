defmodule Tokenizers.Encoding.Transformation do
  @moduledoc "Steps for `Tokenizers.Encoding.transform/2` and `:encoding_transformations`."

  alias Tokenizers.Encoding

  @type t ::
          {:pad, {non_neg_integer(), Encoding.padding_opts()}}
          | {:truncate, {non_neg_integer(), Encoding.truncation_opts()}}
          | {:set_sequence_id, non_neg_integer()}

  @doc "See `Tokenizers.Encoding.pad/3`."
  @spec pad(non_neg_integer(), Encoding.padding_opts()) :: t()
  def pad(target_length, opts \\ []), do: {:pad, {target_length, opts}}

  @doc "See `Tokenizers.Encoding.truncate/3`."
  @spec truncate(non_neg_integer(), Encoding.truncation_opts()) :: t()
  def truncate(max_length, opts \\ []), do: {:truncate, {max_length, opts}}

  @doc "See `Tokenizers.Encoding.set_sequence_id/2`."
  @spec set_sequence_id(non_neg_integer()) :: t()
  def set_sequence_id(id), do: {:set_sequence_id, id}
end
