defmodule Tokenizers.Trainer do
  @moduledoc """
  Settings for `Tokenizers.Tokenizer.train_from_files/3`. The trainer must match the model.

  All trainers take:

    * `:vocab_size` - defaults to `30_000`, and to `8000` for Unigram.
    * `:special_tokens` - get the first ids, and become added tokens.
    * `:show_progress` - draws a bar if standard error is a terminal. Defaults to `true`.

  An unknown option, or a value of the wrong type, raises `ErlangError`. An `:initial_alphabet`
  with an invalid code point gives `{:error, message}`.

      iex> {:ok, trainer} = Tokenizers.Trainer.bpe(vocab_size: 500, special_tokens: ["<unk>"])
      iex> trainer |> Tokenizers.Trainer.info() |> Map.take(["vocab_size", "special_tokens"])
      %{"special_tokens" => 1, "vocab_size" => 500}
  """

  alias Pytok.Definition.Value
  alias Pytok.Support.Options

  defstruct [:options]

  @type t :: %__MODULE__{}
  @type result :: {:ok, t()} | {:error, String.t()}

  @typedoc "The options of `bpe/1`."
  @type bpe_options :: [
          vocab_size: non_neg_integer(),
          special_tokens: [String.t() | Tokenizers.AddedToken.t()],
          show_progress: boolean(),
          min_frequency: non_neg_integer(),
          limit_alphabet: non_neg_integer() | nil,
          initial_alphabet: [char() | String.t()],
          continuing_subword_prefix: String.t() | nil,
          end_of_word_suffix: String.t() | nil,
          max_token_length: non_neg_integer() | nil
        ]

  @typedoc "The options of `wordpiece/1`."
  @type wordpiece_options :: bpe_options()

  @typedoc "The options of `wordlevel/1`."
  @type wordlevel_options :: [
          vocab_size: non_neg_integer(),
          special_tokens: [String.t() | Tokenizers.AddedToken.t()],
          show_progress: boolean(),
          min_frequency: non_neg_integer()
        ]

  @typedoc "The options of `unigram/1`."
  @type unigram_options :: [
          vocab_size: non_neg_integer(),
          special_tokens: [String.t() | Tokenizers.AddedToken.t()],
          show_progress: boolean(),
          initial_alphabet: [char() | String.t()],
          unk_token: String.t() | nil,
          uni_token: String.t() | nil,
          max_piece_length: non_neg_integer(),
          seed_size: non_neg_integer(),
          shrinking_factor: number(),
          n_sub_iterations: non_neg_integer()
        ]

  @alphabet {{:list, {:or, [:count, :string]}}, []}

  @merging [
    min_frequency: {:count, 0},
    limit_alphabet: {:count, nil},
    initial_alphabet: @alphabet,
    continuing_subword_prefix: {:string, nil},
    end_of_word_suffix: {:string, nil},
    max_token_length: {:count, nil}
  ]

  @doc """
  A trainer for `Tokenizers.Model.BPE`, with the module's options and those below.

  It starts from the corpus's characters, and merges the most frequent pair until the vocabulary
  has `:vocab_size` tokens or no pair is left.

  ## Options

    * `:min_frequency` - rarer pairs are not merged. Defaults to `0`.
    * `:limit_alphabet` - keeps only this many of the most frequent characters.
    * `:initial_alphabet` - code points to keep even if the corpus lacks them.
    * `:continuing_subword_prefix`, `:end_of_word_suffix` - as in `Tokenizers.Model.BPE`.
    * `:max_token_length` - merged tokens stay shorter than this many characters.
  """
  @spec bpe(bpe_options()) :: result()
  def bpe(options \\ []), do: new("BPE", options, 30_000, @merging)

  @doc """
  A trainer for `Tokenizers.Model.WordPiece`, with the options of `bpe/1`.

  It finds its tokens by merging pairs, as for BPE. Pieces that continue a word get the model's own
  prefix.
  """
  @spec wordpiece(wordpiece_options()) :: result()
  def wordpiece(options \\ []), do: new("WordPiece", options, 30_000, @merging)

  @doc """
  A trainer for `Tokenizers.Model.WordLevel`, which keeps the most frequent words.

  Words rarer than `:min_frequency`, by default `0`, are left out.
  """
  @spec wordlevel(wordlevel_options()) :: result()
  def wordlevel(options \\ []), do: new("WordLevel", options, 30_000, min_frequency: {:count, 0})

  @doc """
  A trainer for `Tokenizers.Model.Unigram`, with the module's options and those below.

  It starts from many frequent pieces, and in each round drops those that the corpus needs least.

  ## Options

    * `:unk_token` - stands for unknown characters. `:uni_token` is the same.
    * `:initial_alphabet` - code points to keep even if the corpus lacks them.
    * `:max_piece_length` - in characters. Defaults to `16`.
    * `:seed_size` - how many seed pieces to start from. Defaults to `1_000_000`.
    * `:shrinking_factor` - the share of pieces that each round keeps. Defaults to `0.75`.
    * `:n_sub_iterations` - how often each round fits the scores. Defaults to `2`.
  """
  @spec unigram(unigram_options()) :: result()
  def unigram(options \\ []) do
    options = Enum.map(options, &with({:uni_token, token} <- &1, do: {:unk_token, token}))

    new("Unigram", options, 8000,
      unk_token: {:string, nil},
      initial_alphabet: @alphabet,
      max_piece_length: {:count, 16},
      seed_size: {:count, 1_000_000},
      shrinking_factor: {:number, 0.75},
      n_sub_iterations: {:count, 2}
    )
  end

  @doc """
  The `"trainer_type"` and options, as a map with string keys.

  An option that is a list is given as its length. `:seed_size` and `:max_token_length` are left out.
  """
  @spec info(t()) :: map()
  def info(%__MODULE__{options: options}) do
    for {name, value} <- options,
        name not in [:type, :seed_size, :max_token_length],
        into: %{"trainer_type" => String.downcase(options.type)},
        do: {"#{name}", if(is_list(value), do: length(value), else: value)}
  end

  defp new(type, options, vocab_size, schema) do
    shared = [
      vocab_size: {:count, vocab_size},
      special_tokens: {Value.tokens_type(), []},
      show_progress: {:boolean, true}
    ]

    options = Options.native!(options, shared ++ schema)

    options =
      Map.put(
        %{options | special_tokens: Value.token_definitions(options.special_tokens)},
        :type,
        type
      )

    case options |> Map.get(:initial_alphabet, []) |> :unicode.characters_to_binary() do
      alphabet when is_binary(alphabet) ->
        chars = alphabet |> String.codepoints() |> Enum.uniq()
        {:ok, %__MODULE__{options: Map.replace(options, :initial_alphabet, chars)}}

      _ ->
        {:error, ":initial_alphabet has an invalid character"}
    end
  end

  defimpl Inspect do
    def inspect(trainer, opts),
      do: Pytok.Support.Inspection.doc(trainer, @for.info(trainer), opts)
  end
end
