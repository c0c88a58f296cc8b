defmodule IREE.Tokenizers.Encoding.Transformation do
  @moduledoc "Steps for `IREE.Tokenizers.Encoding.transform/2` and `:encoding_transformations`."

  alias Tokenizers.Encoding.Transformation

  @type t :: Transformation.t()

  @doc """
  A step that pads to at least `target_length`.

  It takes the options of `IREE.Tokenizers.Encoding.pad/3`, which are checked when the step runs.
  """
  @spec pad(non_neg_integer(), keyword()) :: t()
  defdelegate pad(target_length, opts \\ []), to: Transformation

  @doc """
  A step that cuts to at most `max_length` tokens.

  It takes the options of `IREE.Tokenizers.Encoding.truncate/3`, which are checked when the step runs.
  """
  @spec truncate(non_neg_integer(), keyword()) :: t()
  defdelegate truncate(max_length, opts \\ []), to: Transformation

  @doc """
  A step that runs `IREE.Tokenizers.Encoding.set_sequence_id/2` with this `id`.
  """
  @spec set_sequence_id(non_neg_integer()) :: t()
  defdelegate set_sequence_id(id), to: Transformation
end
