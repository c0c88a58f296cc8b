defmodule Pytok.Definition.Value do
  @moduledoc false
  # Making and changing `Tokenizers.Tokenizer` values, and calling workers with them.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Definition.{Parts, TokenIds}
  alias Tokenizers.Tokenizer

  @doc "The value inside a tokenizer of any kind. Raises `ArgumentError` for anything else."
  @spec of(Pytok.tokenizer()) :: Tokenizer.t()
  def of(%Tokenizer{} = tokenizer), do: tokenizer
  def of(%IREE.Tokenizers.Tokenizer{resource: tokenizer}), do: tokenizer
  def of(%{native_tokenizer: %Tokenizer{} = tokenizer}), do: tokenizer

  def of(other) do
    hint =
      case other do
        {:ok, _} ->
          "; take it out of the tuple first, as in {:ok, tokenizer} = Pytok.load(source)"

        {:error, _} ->
          "; it failed to load"

        name when is_binary(name) ->
          "; load it first, with Pytok.load/2"

        _ ->
          ""
      end

    got = inspect(other, limit: 4, printable_limit: 100)
    raise ArgumentError, "expected a tokenizer, got: #{got}#{hint}"
  end

  @doc "Raises `ArgumentError` for anything but a `Tokenizers.Tokenizer` itself."
  @spec bare!(Tokenizer.t()) :: Tokenizer.t()
  def bare!(%Tokenizer{} = tokenizer), do: tokenizer

  def bare!(other) do
    of(other)
    raise ArgumentError, "expected a Tokenizers.Tokenizer, got: #{inspect(other, limit: 4)}"
  end

  @doc "Changes the value inside a tokenizer of any kind."
  @spec update(tokenizer, (Tokenizer.t() -> Tokenizer.t())) :: tokenizer
        when tokenizer: Pytok.tokenizer()
  def update(%IREE.Tokenizers.Tokenizer{} = outer, fun), do: %{outer | resource: fun.(of(outer))}

  def update(%{native_tokenizer: _} = outer, fun),
    do: %{outer | native_tokenizer: fun.(of(outer))}

  def update(tokenizer, fun), do: fun.(of(tokenizer))

  @spec from_wire(map(), Pytok.pool()) :: Tokenizer.t()
  def from_wire(reply, pool) do
    %Tokenizer{
      parts: Parts.from_wire(reply),
      truncation: reply["truncation"],
      padding: reply["padding"],
      model_info: reply["model_info"],
      pool: pool,
      extras:
        for(
          name <- [:config, :generation_config],
          value = reply["#{name}"],
          into: %{},
          do: {name, value}
        )
    }
    |> rekey()
    |> reindex()
  end

  @doc """
  The model's config as a worker sent it, or `%{}` if there is none.

  Its keys are those of Python's `Config.definition`, and `"ids"`, which has the id of each of the
  `"tokens"` that the tokenizer knows.
  """
  @spec config(Pytok.tokenizer()) :: %{optional(String.t()) => term()}
  def config(tokenizer), do: tokenizer |> of() |> extras() |> Map.get(:config, %{})

  @doc "The text of the model's generation_config.json, or `nil`."
  @spec generation_config(Tokenizer.t()) :: String.t() | nil
  def generation_config(tokenizer), do: extras(tokenizer)[:generation_config]

  @doc "The token and id that the config has for a token role such as `:eos`, or `nil`."
  @spec special_token(Pytok.tokenizer(), atom()) :: {String.t(), non_neg_integer()} | nil
  def special_token(tokenizer, role) do
    config = config(tokenizer)
    token = config["tokens"][Atom.to_string(role)]
    if token_id = config["ids"][token], do: {token, token_id}
  end

  @doc "Gives a tokenizer a config that came from another, with the ids that its tokens have here."
  @spec put_config(Tokenizer.t(), map()) :: Tokenizer.t()
  def put_config(tokenizer, %{"tokens" => tokens} = config) do
    index = index(tokenizer) || TokenIds.new(tokenizer.parts, nil)

    ids =
      for {_role, token} <- tokens,
          token_id = TokenIds.token_to_id(index, tokenizer.parts, token),
          into: %{},
          do: {token, token_id}

    put_extra(tokenizer, :config, Map.put(config, "ids", ids))
  end

  def put_config(tokenizer, _none), do: tokenizer

  @doc "The index of the value's tokens, or `nil` if an earlier release made or changed them."
  @spec index(Tokenizer.t()) :: TokenIds.t() | nil
  def index(%Tokenizer{parts: parts, extras: %{index: index}}),
    do: if(TokenIds.of?(index, parts), do: index)

  def index(_other), do: nil

  defp reindex(tokenizer),
    do: put_extra(tokenizer, :index, TokenIds.new(tokenizer.parts, extras(tokenizer)[:index]))

  defp put_extra(tokenizer, name, value),
    do: Map.put(tokenizer, :extras, Map.put(extras(tokenizer), name, value))

  # A value that an earlier release stored lacks this field.
  defp extras(tokenizer), do: Map.get(tokenizer, :extras, %{})

  @spec of_model(Tokenizers.Model.t()) :: Tokenizer.t()
  def of_model(%Tokenizers.Model{part: part, info: info}) do
    %Tokenizer{parts: Parts.only_model(part), model_info: info, pool: Pytok.Pool}
    |> rekey()
    |> reindex()
  end

  @spec put_part(Tokenizer.t(), atom(), Parts.part() | nil) :: Tokenizer.t()
  def put_part(tokenizer, stage, part) do
    %Tokenizer{parts: parts} = tokenizer = bare!(tokenizer)
    changed = rekey(%{tokenizer | parts: %{parts | stage => part}})

    if stage in [:model, :added_tokens],
      do: changed |> reindex() |> put_config(config(tokenizer)),
      else: changed
  end

  @spec put_setting(Tokenizer.t(), :truncation | :padding, map() | nil) :: Tokenizer.t()
  def put_setting(tokenizer, name, setting) do
    case bare!(tokenizer) do
      %{^name => ^setting} -> tokenizer
      _ -> rekey(%{tokenizer | name => setting})
    end
  end

  @doc "The truncation and padding that are on, by their lengths, for `inspect`."
  @spec shown_settings(Tokenizer.t()) :: keyword()
  def shown_settings(%Tokenizer{truncation: truncation, padding: padding}) do
    strategy =
      case padding do
        nil -> nil
        %{"strategy" => %{"Fixed" => length}} -> {:fixed, length}
        _ -> :batch_longest
      end

    Enum.filter([truncation: truncation["max_length"], padding: strategy], &elem(&1, 1))
  end

  defp rekey(tokenizer),
    do: %{tokenizer | key: Parts.key(tokenizer.parts, tokenizer.truncation, tokenizer.padding)}

  @spec call(Tokenizer.t(), atom(), list(), timeout() | nil) :: Result.t(term())
  def call(tokenizer, operation, arguments, timeout \\ nil) do
    tokenizer = bare!(tokenizer)
    options = [parts: tokenizer.parts, timeout: timeout]
    Client.call(tokenizer.pool, operation, [{:bin, tokenizer.key} | arguments], options)
  end

  @spec call!(Tokenizer.t(), atom(), list(), timeout() | nil) :: term()
  def call!(tokenizer, operation, arguments, timeout \\ nil),
    do: tokenizer |> call(operation, arguments, timeout) |> Result.unwrap!()

  @spec add_tokens(Tokenizer.t(), list(), boolean(), Pytok.Load.Deadline.t() | nil) ::
          Result.t(Tokenizer.t())
  def add_tokens(tokenizer, tokens, special, deadline \\ nil)
  def add_tokens(tokenizer, [], _special, _deadline), do: {:ok, bare!(tokenizer)}

  def add_tokens(tokenizer, tokens, special, deadline) do
    timeout = deadline && Client.time_left(deadline)

    with {:ok, part} <-
           call(tokenizer, :add_tokens, [token_definitions(tokens), special], timeout),
         do: {:ok, put_part(tokenizer, :added_tokens, Parts.part_from_wire(part))}
  end

  @doc "The type of a list of tokens, for `Pytok.Support.Options`."
  @spec tokens_type() :: term()
  def tokens_type, do: {:list, {:or, [:string, {:struct, Tokenizers.AddedToken}]}}

  @spec token_definitions(list()) :: [String.t() | map()]
  def token_definitions(tokens) do
    for token <- Pytok.Support.Options.check!(tokens, tokens_type(), "the tokens"),
        do: if(is_binary(token), do: token, else: token.definition)
  end
end
