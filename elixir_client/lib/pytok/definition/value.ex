defmodule Pytok.Definition.Value do
  @moduledoc false
  # Making and changing `Tokenizers.Tokenizer` values, and calling workers with them.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Definition.Parts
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

  @doc "Changes the value inside a tokenizer of any kind."
  @spec update(tokenizer, (Tokenizer.t() -> Tokenizer.t())) :: tokenizer
        when tokenizer: Pytok.tokenizer()
  def update(%IREE.Tokenizers.Tokenizer{} = outer, fun), do: %{outer | resource: fun.(of(outer))}

  def update(%{native_tokenizer: _} = outer, fun),
    do: %{outer | native_tokenizer: fun.(of(outer))}

  def update(tokenizer, fun), do: fun.(of(tokenizer))

  @spec from_wire(map(), Pytok.pool()) :: Tokenizer.t()
  def from_wire(reply, pool) do
    rekey(%Tokenizer{
      parts: Parts.from_wire(reply),
      truncation: reply["truncation"],
      padding: reply["padding"],
      model_info: reply["model_info"],
      pool: pool
    })
  end

  @spec of_model(Tokenizers.Model.t()) :: Tokenizer.t()
  def of_model(%Tokenizers.Model{part: part, info: info}),
    do: rekey(%Tokenizer{parts: Parts.only_model(part), model_info: info, pool: Pytok.Pool})

  @spec put_part(Tokenizer.t(), atom(), Parts.part() | nil) :: Tokenizer.t()
  def put_part(%Tokenizer{} = tokenizer, role, part),
    do: rekey(%{tokenizer | parts: %{tokenizer.parts | role => part}})

  @spec put_setting(Tokenizer.t(), :truncation | :padding, map() | nil) :: Tokenizer.t()
  def put_setting(%Tokenizer{} = tokenizer, name, setting) do
    case tokenizer do
      %{^name => ^setting} -> tokenizer
      _ -> rekey(%{tokenizer | name => setting})
    end
  end

  defp rekey(tokenizer),
    do: %{tokenizer | key: Parts.key(tokenizer.parts, tokenizer.truncation, tokenizer.padding)}

  @spec call(Tokenizer.t(), atom(), list(), timeout() | nil) :: Result.t(term())
  def call(%Tokenizer{} = tokenizer, operation, arguments, timeout \\ nil) do
    options = [parts: tokenizer.parts, timeout: timeout]
    Client.call(tokenizer.pool, operation, [{:bin, tokenizer.key} | arguments], options)
  end

  @spec call!(Tokenizer.t(), atom(), list(), timeout() | nil) :: term()
  def call!(tokenizer, operation, arguments, timeout \\ nil),
    do: tokenizer |> call(operation, arguments, timeout) |> Result.unwrap!()

  @spec add_tokens(Tokenizer.t(), list(), boolean()) :: Result.t(Tokenizer.t())
  def add_tokens(tokenizer, [], _special), do: {:ok, tokenizer}

  def add_tokens(tokenizer, tokens, special) do
    with {:ok, part} <- call(tokenizer, :add_tokens, [token_definitions(tokens), special]),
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
