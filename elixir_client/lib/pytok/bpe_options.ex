defmodule Pytok.BpeOptions do
  @moduledoc """
  A whole BPE tokenizer from a few options, after `BpeOptions` of Microsoft.ML.Tokenizers.

      iex> vocabulary = %{"a" => 0, "b" => 1, "ab" => 2}
      iex> {:ok, tokenizer} = Pytok.BpeOptions.build(vocabulary: vocabulary, merges: ["a b"])
      iex> {:ok, encoding} = Tokenizers.Tokenizer.encode(tokenizer, "aab")
      iex> Tokenizers.Encoding.get_tokens(encoding)
      ["a", "ab"]
  """

  alias Pytok.Call.{Client, Result}
  alias Pytok.Definition.{ModelOptions, Value}
  alias Pytok.Load.Files
  alias Pytok.Support.Options

  @schema [
    vocabulary: {{:or, [:string, :map]}, nil},
    merges: {{:or, [:string, {:list, :any}]}, nil},
    special_tokens: {{:or, [:map, {:list, {:pair, :string, :count}}]}, nil},
    normalizer: {{:struct, Tokenizers.Normalizer}, nil},
    pre_tokenizer: {{:struct, Tokenizers.PreTokenizer}, nil},
    unknown_token: {:string, nil},
    fuse_unknown_tokens: {:boolean, false},
    continuing_subword_prefix: {:string, nil},
    end_of_word_suffix: {:string, nil},
    byte_level: {:boolean, false},
    beginning_of_sentence_token: {:string, nil},
    end_of_sentence_token: {:string, nil}
  ]

  @doc """
  Builds the tokenizer. Raises `ArgumentError` for an unknown option.

  It returns `{:error, message}` if `:vocabulary` is missing, a file can't be read, or a merge
  names a token that the vocabulary lacks.

  ## Options

    * `:vocabulary` - a map of tokens to ids, or the path of a JSON file. Required.
    * `:merges` - a list of `{left, right}` or `"left right"`, or the path of a merges file.
    * `:special_tokens` - a map of tokens to ids. They are never split, and decoding can skip them.
    * `:normalizer`, `:pre_tokenizer` - none by default.
    * `:unknown_token` - stands for unknown characters, which are dropped without it.
    * `:fuse_unknown_tokens` - makes one token of unknown neighbours. Defaults to `false`.
    * `:continuing_subword_prefix`, `:end_of_word_suffix` - as in `Tokenizers.Model.BPE`.
    * `:byte_level` - writes text's bytes in GPT-2's alphabet, and splits as GPT-2 does unless
      there is a `:pre_tokenizer`. Defaults to `false`.
    * `:beginning_of_sentence_token`, `:end_of_sentence_token` - known tokens to put around
      every text.
  """
  @spec build(keyword()) :: Tokenizers.Tokenizer.result(Tokenizers.Tokenizer.t())
  def build(opts) do
    given = for {name, value} <- Options.read!(opts, @schema), value != nil, do: {name, value}

    {paths, values} =
      Enum.split_with(given, fn {name, v} -> name in [:vocabulary, :merges] and is_binary(v) end)

    with true <-
           Keyword.has_key?(given, :vocabulary) or
             Result.invalid("the option :vocabulary is required"),
         {:ok, files} <-
           Result.collect(paths, fn {name, path} -> Result.map(Files.read(path), &{name, &1}) end),
         {:ok, reply} <-
           Client.call(Pytok.Pool, :bpe_options, [Map.new(values, &to_wire/1), Map.new(files)]) do
      {:ok, Value.from_wire(reply, Pytok.Pool)}
    end
    |> Result.plain()
  end

  defp to_wire({:merges, merges}), do: {:merges, ModelOptions.rows(merges)}
  defp to_wire({:special_tokens, tokens}), do: {:special_tokens, Map.new(tokens)}
  defp to_wire({name, %_{definition: definition}}), do: {name, definition}
  defp to_wire(option), do: option
end
