defmodule Pytok.Chat.Steps do
  @moduledoc false
  # Advances a reply's parser, whose plan and state are bytes that only a worker reads.
  #
  # A worker's answer may have a hint, `[kind, texts, ids, size]`. Only a piece with one of those
  # texts or ids can change the parser's course, so other pieces need no parsing:
  #
  # | Kind                   | A piece with none of them               | Any other piece        |
  # |------------------------|-----------------------------------------|------------------------|
  # | "content", "reasoning" | is an event of that kind, as it is      | goes to a worker       |
  # | "hold"                 | joins the backlog, up to `size` bytes   | goes, with the backlog |
  # | "ended"                | is ignored                              | is ignored             |
  #
  # So most text takes no request, and most ids only a `decode`, which a kernel answers.

  alias Pytok.Call.{Batch, Result}
  alias Pytok.Chat.Call
  alias Pytok.Definition.Value
  alias Pytok.Pool.{Config, Directory}
  alias Tokenizers.Encoding

  # One of a hint's texts may span several pieces, so this many bytes before a piece are searched too.
  @recent_bytes 64

  @enforce_keys [:tokenizer, :timeout, :plan, :state, :anchor]
  defstruct @enforce_keys ++ [kind: nil, hint: nil, backlog: [], backlog_size: 0, recent: ""]

  @type t :: %__MODULE__{}

  @spec start(Pytok.tokenizer(), map()) :: Result.t(t())
  def start(tokenizer, options) do
    {own, options} = Map.split(options, [:prompt, :stop])
    call = Call.new(tokenizer, options)

    with {:ok, kind, prompt} <- read_prompt(own.prompt, call.config),
         {:ok, [plan, state, anchor]} <-
           Call.about_replies(call, :reply_start, [own.stop, prompt, kind == :ids]) do
      {:ok,
       %__MODULE__{
         tokenizer: call.tokenizer,
         timeout: options.timeout,
         plan: plan,
         state: state,
         anchor: anchor
       }}
    end
  end

  defp read_prompt(nil, _config), do: {:ok, :text, nil}

  defp read_prompt(prompt, config) do
    with {:ok, kind, data} <- read(prompt),
         :ok <- Config.check_limit(config, :max_text_bytes, byte_size(data), "the prompt's size"),
         do: {:ok, kind, {:bin, data}}
  end

  defp read(text) when is_binary(text), do: {:ok, :text, text}
  defp read(id) when is_integer(id), do: read([id])
  defp read(%Encoding{} = encoding), do: {:ok, :ids, Encoding.get_u32_ids(encoding)}

  defp read(ids) when is_list(ids),
    do: with({:ok, packed} <- Batch.pack_ids(ids), do: {:ok, :ids, packed})

  defp read(other),
    do: Result.invalid("expected text, an id or a list of ids, got: #{inspect(other, limit: 4)}")

  @spec ended?(t()) :: boolean()
  def ended?(steps), do: match?(["ended" | _], steps.hint)

  @spec feed(t(), term()) :: Result.t({[list()], t()})
  def feed(steps, piece) do
    with {:ok, kind, data} <- read(piece) do
      cond do
        ended?(steps) or (data == "" and (kind == :text or steps.kind != nil)) ->
          {:ok, {[], steps}}

        steps.kind not in [nil, kind] ->
          Result.invalid("a reply is either ids or text, and this one has both")

        true ->
          by_hint(%{steps | kind: kind}, data)
      end
    end
  end

  defp by_hint(%{hint: nil} = steps, data), do: ask(steps, data)

  defp by_hint(%{hint: ["hold", texts, ids, most]} = steps, data) do
    with {:ok, text} <- text_of(steps, data, ids) do
      recent = steps.recent <> (text || "")
      size = steps.backlog_size + max(byte_size(text || ""), 1)

      if text == nil or size > most or contains?(recent, texts) do
        ask(steps, data)
      else
        kept =
          :binary.copy(
            binary_part(recent, byte_size(recent), -min(byte_size(recent), @recent_bytes))
          )

        {:ok, {[], %{steps | backlog: [steps.backlog, data], backlog_size: size, recent: kept}}}
      end
    end
  end

  defp by_hint(%{kind: :ids, anchor: nil} = steps, data), do: ask(steps, data)

  defp by_hint(%{hint: [kind, texts, ids, _most]} = steps, data) do
    with {:ok, text} <- text_of(steps, data, ids) do
      # Ids that end inside a character decode to U+FFFD. Only a worker can keep those bytes.
      if text in [nil, ""] or contains?(text, ["\uFFFD" | texts]) or not String.valid?(text),
        do: ask(steps, data),
        else: {:ok, {[[kind, text]], steps}}
    end
  end

  # With a list, `:binary.match/2` would build an automaton at each call.
  defp contains?(text, patterns), do: Enum.any?(patterns, &(:binary.match(text, &1) != :nomatch))

  # A piece's text, or `nil` if it has one of the `ids`. A decoder may strip the space of a text's
  # first token. So ids are decoded behind an anchor token, whose known text is then dropped.
  defp text_of(%{kind: :text}, text, _ids), do: {:ok, text}

  defp text_of(steps, packed, ids) do
    [anchor, skipped] = steps.anchor || ["", 0]

    if for(<<id::native-32 <- packed>>, id in ids, do: id) == [] do
      with {:ok, [text]} <-
             Batch.decode(steps.tokenizer, [anchor <> packed], false, steps.timeout),
           do: {:ok, binary_part(text, skipped, byte_size(text) - skipped)}
    else
      {:ok, nil}
    end
  end

  defp ask(steps, data) do
    with {:ok, [events, state, hint]} <- request(steps, :reply_step, data, []) do
      {:ok,
       {events, %{steps | state: state, hint: hint, backlog: [], backlog_size: 0, recent: ""}}}
    end
  end

  @doc "The last events, and why the reply ended. `said` is the reason that a server gave."
  @spec finish(t(), atom() | String.t()) :: Result.t({[list()], String.t()})
  def finish(steps, said),
    do: steps |> request(:reply_finish, "", [said]) |> Result.map(&List.to_tuple/1)

  defp request(steps, operation, data, more) do
    data = IO.iodata_to_binary([steps.backlog, data])
    config = Directory.config(steps.tokenizer.pool)
    size = byte_size(data) + byte_size(steps.state)
    arguments = [{:bin, steps.plan}, {:bin, steps.state}, {:bin, data}, steps.kind == :ids | more]

    with :ok <- Config.check_limit(config, :max_text_bytes, size, "the reply's size in bytes"),
         do: Value.call(steps.tokenizer, operation, arguments, steps.timeout)
  end
end
