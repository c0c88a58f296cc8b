defmodule Pytok.Chat.Parser do
  @moduledoc """
  Reads a model's reply piece by piece, for a LiveView or a GenServer that is sent the pieces.

  A parser is a plain value. It belongs to no process or worker, so it survives a worker's death,
  and after an error the same piece can be fed to the same parser again.

      iex> {:ok, tokenizer} = Pytok.load("HuggingFaceTB/SmolLM2-135M-Instruct")
      iex> {:ok, parser} = Pytok.Chat.Parser.new(tokenizer)
      iex> {:ok, [content: "Paris."], parser} = Pytok.Chat.Parser.feed(parser, "Paris.<|im")
      iex> {:ok, [], parser} = Pytok.Chat.Parser.feed(parser, "_end|>")
      iex> Pytok.Chat.Parser.ended?(parser)
      true
      iex> {:ok, [done: reply]} = Pytok.Chat.Parser.finish(parser)
      iex> {reply.message.content, reply.finish}
      {"Paris.", :stop}
  """

  alias Pytok.Call.Result
  alias Pytok.Chat.{Call, Reply, Steps}
  alias Pytok.Support.Options

  @enforce_keys [:steps, :reply, :finish, :errors]
  defstruct @enforce_keys

  @opaque t :: %__MODULE__{}
  @typedoc "Text, which may start or end inside a character, or one id, or a list of ids."
  @type piece :: binary() | non_neg_integer() | [non_neg_integer()]

  @finish {{:in, [:stop, :tool_calls, :length, "stop", "tool_calls", "length"]}, nil}
  @schema [
            prompt: {:any, nil},
            stop: {{:list, :string}, []},
            finish: @finish
          ] ++ Call.schema()

  @doc "A parser that stands at the reply's start. It takes the options of `Pytok.Chat.parse/3`."
  @spec new(Pytok.tokenizer(), keyword()) :: Pytok.result(t())
  def new(tokenizer, opts \\ []) do
    {%{finish: finish}, options} = opts |> Options.read!(@schema) |> Map.split([:finish])

    tokenizer
    |> Steps.start(options)
    |> Result.map(
      &%__MODULE__{steps: &1, reply: %Reply{}, finish: finish, errors: options.errors}
    )
    |> Result.public(options.errors)
  end

  @doc "As `new/2`, but gives the value itself, or raises `Pytok.Error`."
  @spec new!(Pytok.tokenizer(), keyword()) :: t()
  def new!(tokenizer, opts \\ []) do
    parser = Result.unwrap!(new(tokenizer, Result.with_structs(opts)))

    # Only this call needed a struct to raise. Later calls give errors as the caller's options say.
    %{parser | errors: Options.read!(opts, @schema).errors}
  end

  @doc """
  Adds a piece, and gives the events that no later piece can change, with the next parser.

  All the pieces of one reply are text, or all are ids.
  """
  @spec feed(t(), piece()) ::
          {:ok, [Pytok.Chat.event()], t()} | {:error, Pytok.Error.reason() | Pytok.Error.t()}
  def feed(%__MODULE__{} = parser, piece) do
    case Steps.feed(parser.steps, piece) do
      {:ok, {found, steps}} ->
        {events, reply} = Reply.add(parser.reply, found)
        {:ok, events, %{parser | steps: steps, reply: reply}}

      error ->
        Result.public(error, parser.errors)
    end
  end

  @doc "As `feed/2`, but gives `{events, parser}`, or raises `Pytok.Error`."
  @spec feed!(t(), piece()) :: {[Pytok.Chat.event()], t()}
  def feed!(%__MODULE__{} = parser, piece) do
    case feed(%{parser | errors: :struct}, piece) do
      {:ok, events, next} -> {events, %{next | errors: parser.errors}}
      {:error, error} -> raise error
    end
  end

  @doc "Whether the end of the turn or a stop string has come, so that generation can stop."
  @spec ended?(t()) :: boolean()
  def ended?(%__MODULE__{steps: steps}), do: Steps.ended?(steps)

  @doc """
  Gives the remaining events, of which the last is `{:done, reply}`.

  ## Options

    * `:finish` - why the reply ended, if a server has said: `:stop`, `:tool_calls` or `:length`.
  """
  @spec finish(t(), keyword()) :: Pytok.result([Pytok.Chat.event()])
  def finish(%__MODULE__{} = parser, opts \\ []) do
    said = Options.read!(opts, finish: @finish).finish || parser.finish

    parser.steps
    |> Steps.finish(said)
    |> Result.map(fn {found, reason} ->
      {events, reply} = Reply.add(parser.reply, found)
      events ++ [done: Reply.done(reply, reason)]
    end)
    |> Result.public(parser.errors)
  end

  @doc "As `finish/2`, but gives the value itself, or raises `Pytok.Error`."
  @spec finish!(t(), keyword()) :: [Pytok.Chat.event()]
  def finish!(%__MODULE__{} = parser, opts \\ []),
    do: Result.unwrap!(finish(%{parser | errors: :struct}, opts))

  defimpl Inspect do
    def inspect(parser, opts),
      do: Pytok.Support.Inspection.doc(parser, [ended: Steps.ended?(parser.steps)], opts)
  end
end
