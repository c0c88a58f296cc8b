# Adds the Elixir side's fixtures to a folder that record.py has written. See README.md.

alias IREE.Tokenizers.Tokenizer, as: IREETokenizer
alias Pytok.Observation
alias Tokenizers.{Encoding, Tokenizer}

[folder] = System.argv()
# Relative paths keep this machine's own out of the fixtures.
File.cd!(folder)
ok = fn {:ok, value} -> value end

files = ~w(bpe.json wordpiece.json wordlevel.json unigram.model)
[bpe, wordpiece | _] = tokenizers = Enum.map(files, &ok.(Tokenizer.from_file(&1)))
[_, iree_wordpiece | _] = iree = Enum.map(files, &ok.(IREETokenizer.from_file(&1)))
plain = ok.(Tokenizer.encode(wordpiece, Observation.pair()))
model = ok.(Pytok.load("model"))
ok.(Pytok.save(model, "model_from_elixir"))

values =
  Enum.zip(Enum.map(files, &"tokenizer from #{&1}"), tokenizers) ++
    Enum.zip(Enum.map(files, &"IREE tokenizer from #{&1}"), iree) ++
    [
      {"plain encoding", plain},
      {"encoding with overflow and padding", ok.(Tokenizer.encode(bpe, Observation.pair()))},
      {"cut and padded encoding", plain |> Encoding.truncate(9, stride: 2) |> Encoding.pad(11)},
      {"emptied encoding", Encoding.truncate(plain, 0)},
      {"IREE encoding",
       ok.(IREETokenizer.encode(iree_wordpiece, "At dawn", track_offsets: true))},
      {"model", Tokenizer.get_model(bpe)},
      {"IREE model", IREETokenizer.get_model(iree_wordpiece)},
      {"naive tokenizer", ok.(Pytok.NaiveTokenizer.load("naive.json"))},
      {"tokenizer with a config", model},
      {"chat's encoding", ok.(Pytok.Chat.encode(model, Observation.messages()))},
      {"encoding of words", ok.(Pytok.encode_words(model, ["The", "ferry"]))},
      {"exception", %Pytok.Error{reason: :timeout}}
    ]

terms =
  for {name, value} <- values, do: {name, :erlang.term_to_binary(value), Observation.of(value)}

File.write!("terms.etf", :erlang.term_to_binary(terms, compressed: 9))
