defmodule Pytok.Call.Result do
  @moduledoc false
  # Results inside the client, and how each namespace shows their errors.
  #
  # An error is an atom, `{cause, message}` or `{cause, message, kind, details}`. The cause is what
  # the mirrors, telemetry and nodes of earlier releases go by. The kind is that of `Pytok.Error`,
  # and follows from the cause in the short form. To match either form, test `elem(error, 0)`.

  @type cause :: atom() | {:file, File.posix() | atom()}
  @typedoc "`:unsupported` is a worker's that lacks an operation. Callers see `:unavailable`."
  @type kind :: Pytok.Error.kind() | :unsupported
  @type brief :: {:error, {cause(), String.t()} | atom()}
  @type error :: brief() | {:error, {cause(), String.t(), kind(), map()}}
  @type t(value) :: {:ok, value} | error()

  @bad_input [:invalid_input, :special_token, :too_long, :template, :lost]
  @not_found [:not_found, :missing, :no_file, :no_repo, :no_revision, :permission_denied]

  @spec invalid(String.t()) :: error()
  def invalid(message), do: {:error, {:invalid, message}}

  @doc "An error with details, of a kind of `Pytok.Error` or of a cause."
  @spec error(Pytok.Error.kind() | cause(), String.t(), map()) :: error()
  def error(kind, message, details) when kind in @bad_input,
    do: {:error, {:invalid, message, kind, details}}

  def error(cause, message, details), do: {:error, {cause, message, kind(cause), details}}

  defp kind(cause) when cause in [:invalid, :vocabulary], do: :invalid_input
  defp kind(cause) when cause in [:limit, :network, :timeout, :overloaded], do: cause
  defp kind(cause) when cause in @not_found, do: :not_found
  defp kind({:file, :enoent}), do: :not_found
  defp kind(:unreachable), do: :network
  defp kind(:silent), do: :timeout
  defp kind(_internal_or_crashed), do: :unavailable

  @doc "The long form of an error that has a message."
  @spec detailed(result) :: result | error() when result: var
  def detailed({:error, {cause, message}}), do: {:error, {cause, message, kind(cause), %{}}}
  def detailed(other), do: other

  @doc "The short form, which is all that nodes of earlier releases can read."
  @spec brief(result) :: result | brief() when result: var
  def brief({:error, {cause, message, _kind, _details}}), do: {:error, {cause, message}}
  def brief(other), do: other

  @doc "For a call with one input and no list, where an index would mean nothing."
  @spec lone(result) :: result when result: var
  def lone({:error, {cause, message, kind, details}}),
    do: {:error, {cause, message, kind, Map.delete(details, :index)}}

  def lone(other), do: other

  @doc "Whether the worker lacks the operation or an argument, as one of an earlier release may."
  @spec unsupported?(term()) :: boolean()
  def unsupported?(result), do: match?({:error, {_cause, _message, :unsupported, _}}, result)

  @spec map(t(a), (a -> b)) :: t(b) when a: var, b: var
  def map({:ok, value}, fun), do: {:ok, fun.(value)}
  def map(error, _fun), do: error

  @doc "Maps each item until one fails."
  @spec collect(Enumerable.t(), (term() -> t(b))) :: t([b]) when b: var
  def collect(items, fun) do
    items
    |> Enum.reduce_while({:ok, []}, fn item, {:ok, done} ->
      case fun.(item) do
        {:ok, value} -> {:cont, {:ok, [value | done]}}
        error -> {:halt, error}
      end
    end)
    |> map(&Enum.reverse/1)
  end

  @doc "With a reason that can be interpolated, as Bumblebee does."
  @spec plain(t(a)) :: {:ok, a} | {:error, String.t() | atom()} when a: var
  def plain({:error, error}) when is_tuple(error), do: {:error, elem(error, 1)}
  def plain(other), do: other

  @doc "The `:errors` option, as one entry of a schema for `Pytok.Support.Options`."
  @spec errors_option() :: {:errors, {term(), :plain}}
  def errors_option, do: {:errors, {{:in, [:plain, :struct]}, :plain}}

  @doc "As the `:errors` option asks for it."
  @spec public(:ok | t(a), :plain | :struct) ::
          :ok | {:ok, a} | {:error, Pytok.Error.reason() | Pytok.Error.t()}
        when a: var
  def public({:error, _} = error, :plain), do: plain(error)
  def public({:error, _} = error, :struct), do: {:error, exception(error)}
  def public(ok, _errors), do: ok

  @doc "A `!` twin's options for the function that it calls, which also refuses what is no list."
  @spec with_structs(keyword()) :: keyword()
  def with_structs(opts) when length(opts) >= 0, do: opts ++ [errors: :struct]
  def with_structs(other), do: other

  @spec unwrap!(:ok | t(a) | {:error, Pytok.Error.t()}) :: :ok | a when a: var
  def unwrap!({:ok, value}), do: value
  def unwrap!(:ok), do: :ok
  def unwrap!({:error, _} = error), do: raise(exception(error))

  defp exception({:error, %Pytok.Error{} = error}), do: error
  defp exception({:error, {_cause, _message}} = error), do: exception(detailed(error))

  defp exception({:error, {_cause, message, :unsupported, details}}),
    do: %Pytok.Error{kind: :unavailable, reason: message, details: details}

  defp exception({:error, {_cause, message, kind, details}}),
    do: %Pytok.Error{kind: kind, reason: message, details: details}

  defp exception({:error, reason}), do: %Pytok.Error{kind: kind(reason), reason: reason}

  @doc "As iree_tokenizers gives it."
  @spec iree(t(a)) :: {:ok, a} | {:error, {atom(), String.t()}} when a: var
  def iree({:error, error}) when is_tuple(error),
    do: {:error, {iree_kind(elem(error, 0)), elem(error, 1)}}

  def iree({:error, :not_found}), do: {:error, {:not_found, "resource not found"}}
  def iree({:error, atom}), do: {:error, {atom, Exception.message(%Pytok.Error{reason: atom})}}
  def iree(ok), do: ok

  defp iree_kind(cause) when cause in [:invalid, :vocabulary], do: :invalid_argument
  defp iree_kind(:limit), do: :resource_exhausted
  defp iree_kind({:file, _posix}), do: :not_found
  defp iree_kind(cause), do: cause
end
