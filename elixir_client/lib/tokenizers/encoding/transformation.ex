defmodule Tokenizers.Encoding.Transformation do
  @moduledoc "Steps for `Tokenizers.Encoding.transform/2` and `:encoding_transformations`."

  alias Tokenizers.Encoding

  @type t ::
          {:pad, {non_neg_integer(), Encoding.padding_opts()}}
          | {:truncate, {non_neg_integer(), Encoding.truncation_opts()}}
          | {:set_sequence_id, non_neg_integer()}

  @doc """
  A step that pads to at least `target_length`.

  It takes the options of `Tokenizers.Encoding.pad/3`, which are checked when the step runs.
  """
  @spec pad(non_neg_integer(), Encoding.padding_opts()) :: t()
  def pad(target_length, opts \\ []), do: {:pad, {target_length, opts}}

  @doc """
  A step that cuts to at most `max_length` tokens.

  It takes the options of `Tokenizers.Encoding.truncate/3`, which are checked when the step runs.
  """
  @spec truncate(non_neg_integer(), Encoding.truncation_opts()) :: t()
  def truncate(max_length, opts \\ []), do: {:truncate, {max_length, opts}}

  @doc """
  A step that runs `Tokenizers.Encoding.set_sequence_id/2` with this `id`.
  """
  @spec set_sequence_id(non_neg_integer()) :: t()
  def set_sequence_id(id), do: {:set_sequence_id, id}
end
