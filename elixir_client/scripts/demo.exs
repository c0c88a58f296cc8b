alias Tokenizers.{Encoding, Tokenizer}

{:ok, tokenizer} =
  with {:error, reason} <- Tokenizer.from_pretrained("openai-community/gpt2") do
    IO.puts("GPT-2 is out of reach (#{reason}), so this trains a tokenizer on the README.")
    {:ok, model} = Tokenizers.Model.BPE.empty()
    {:ok, blank} = Tokenizer.init(model)

    blank
    |> Tokenizer.set_pre_tokenizer(Tokenizers.PreTokenizer.byte_level(add_prefix_space: false))
    |> Tokenizer.set_decoder(Tokenizers.Decoder.byte_level())
    |> Tokenizer.train_from_files(["../README.md"])
  end

{:ok, encoding} = Tokenizer.encode(tokenizer, "Hello world, from Elixir through a Python port.")
{:ok, text} = Tokenizer.decode(tokenizer, Encoding.get_ids(encoding))

IO.inspect(Encoding.get_tokens(encoding), label: "tokens")
IO.inspect(Encoding.get_ids(encoding), label: "ids", charlists: :as_lists)
IO.inspect(text, label: "decoded")
IO.inspect(Pytok.info(), label: "worker")
