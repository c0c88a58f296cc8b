defmodule Pytok.Observation do
  @moduledoc false
  # What a value does, through the public API alone, as plain data.

  alias IREE.Tokenizers.Tokenizer, as: IREETokenizer
  alias Pytok.NaiveTokenizer
  alias Tokenizers.{Encoding, Model, Tokenizer}

  @pair {"The ferry calls at Café René.", "It leaves at dawn on the way"}
  @columns ~w(ids tokens offsets type_ids attention_mask special_tokens_mask word_ids sequence_ids)

  def pair, do: @pair

  def messages do
    for {role, content} <- [user: "The ferry", assistant: "It leaves", user: "at </s> dawn"],
        do: %{role: role, content: content}
  end

  def of(%Encoding{} = encoding) do
    columns = for name <- @columns, do: apply(Encoding, :"get_#{name}", [encoding])
    [columns, Enum.map(Encoding.get_overflowing(encoding), &of/1)]
  end

  def of(%Tokenizer{} = tokenizer) do
    {:ok, pair} = Tokenizer.encode(tokenizer, @pair)
    {:ok, single} = Tokenizer.encode(tokenizer, "It calls at three islands")
    changed = tokenizer |> Tokenizer.disable_truncation() |> Tokenizer.add_tokens(["dawn on"])

    [
      of(pair),
      Tokenizer.decode(tokenizer, Encoding.get_ids(single)),
      Tokenizer.get_vocab(tokenizer),
      Tokenizer.get_vocab_size(tokenizer),
      Tokenizer.id_to_token(tokenizer, 9),
      Tokenizer.token_to_id(tokenizer, "</s>"),
      Pytok.ids(changed, @pair)
    ] ++ of_config(tokenizer, Pytok.config(tokenizer))
  end

  def of(%Pytok.Error{} = error), do: [error.reason, Exception.message(error)]

  def of(%Model{} = model) do
    {:ok, tokenizer} = Tokenizer.init(model)
    [Model.info(model), of(tokenizer)]
  end

  def of(%IREETokenizer{} = tokenizer) do
    {:ok, encoding} = IREETokenizer.encode(tokenizer, elem(@pair, 0), track_offsets: true)
    [of(encoding), IREETokenizer.eos_token_id(tokenizer), IREETokenizer.vocab_size(tokenizer)]
  end

  def of(%IREE.Tokenizers.Encoding{} = encoding),
    do: encoding |> IREE.Tokenizers.Encoding.pad(20) |> Map.from_struct()

  def of(%IREE.Tokenizers.Model{} = model) do
    {:ok, tokenizer} = IREETokenizer.init(model)
    of(tokenizer)
  end

  def of(%NaiveTokenizer{} = naive),
    do: [NaiveTokenizer.encode(naive, elem(@pair, 0)), NaiveTokenizer.vocab_tokens(naive)]

  defp of_config(_tokenizer, %{chat_templates: []}), do: []

  defp of_config(tokenizer, config) do
    {:ok, encoding} = Pytok.Chat.encode(tokenizer, messages())

    [
      Map.take(config, [:special_tokens, :max_length, :chat_templates]),
      Pytok.Chat.render(tokenizer, messages(), tools: [%{name: "tide"}]),
      of(encoding),
      Pytok.tensors(tokenizer, Tuple.to_list(@pair))
    ]
  end
end
