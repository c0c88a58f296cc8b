defmodule IREE.Tokenizers.Encoding.Transformation do
  @moduledoc "Steps for `IREE.Tokenizers.Encoding.transform/2` and `:encoding_transformations`."

  alias Tokenizers.Encoding.Transformation

  @type t :: Transformation.t()

  @doc "See `IREE.Tokenizers.Encoding.pad/3`."
  @spec pad(non_neg_integer(), keyword()) :: t()
  defdelegate pad(target_length, opts \\ []), to: Transformation

  @doc "See `IREE.Tokenizers.Encoding.truncate/3`."
  @spec truncate(non_neg_integer(), keyword()) :: t()
  defdelegate truncate(max_length, opts \\ []), to: Transformation

  @doc "See `IREE.Tokenizers.Encoding.set_sequence_id/2`."
  @spec set_sequence_id(non_neg_integer()) :: t()
  defdelegate set_sequence_id(id), to: Transformation
end
