defmodule Pytok.DoctestsTest do
  use ExUnit.Case, async: true

  doctest IREE.Tokenizers.DecodeStream
  doctest IREE.Tokenizers.EncodeStream
  doctest IREE.Tokenizers.Encoding
  doctest IREE.Tokenizers.Model
  doctest IREE.Tokenizers.Model.BPE
  doctest IREE.Tokenizers.Model.Unigram
  doctest IREE.Tokenizers.Model.WordPiece
  doctest IREE.Tokenizers.Tokenizer
  doctest Pytok
  doctest Pytok.BpeOptions
  doctest Pytok.Chat
  doctest Pytok.Chat.Parser
  doctest Pytok.Error
  doctest Pytok.NaiveTokenizer
  doctest Tokenizers.AddedToken
  doctest Tokenizers.DecodeStream
  doctest Tokenizers.Decoder
  doctest Tokenizers.Encoding
  doctest Tokenizers.Model
  doctest Tokenizers.Model.BPE
  doctest Tokenizers.Model.Unigram
  doctest Tokenizers.Model.WordLevel
  doctest Tokenizers.Model.WordPiece
  doctest Tokenizers.Normalizer
  doctest Tokenizers.PostProcessor
  doctest Tokenizers.PreTokenizer
  doctest Tokenizers.Tokenizer
  doctest Tokenizers.Trainer
end
