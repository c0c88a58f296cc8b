defmodule Pytok.Definition.ModelOptions do
  @moduledoc false
  # The options of the models that both mirrors have, for `Pytok.Support.Options`.

  @spec bpe() :: Pytok.Support.Options.schema()
  def bpe do
    [
      cache_capacity: {:number, 10_000},
      dropout: {:number, nil},
      unk_token: {:string, nil},
      continuing_subword_prefix: {:string, nil},
      end_of_word_suffix: {:string, nil},
      fuse_unk: {:boolean, false},
      byte_fallback: {:boolean, false}
    ]
  end

  @spec word_piece() :: Pytok.Support.Options.schema()
  def word_piece do
    [
      unk_token: {:string, "[UNK]"},
      continuing_subword_prefix: {:string, "##"},
      max_input_chars_per_word: {:count, 100}
    ]
  end

  @doc "Merges or scored pieces as lists. A worker says what is wrong with any other item."
  @spec rows(list()) :: list()
  def rows(items), do: Enum.map(items, &if(is_tuple(&1), do: Tuple.to_list(&1), else: &1))
end
