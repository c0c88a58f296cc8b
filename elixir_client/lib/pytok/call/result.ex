defmodule Pytok.Call.Result do
  @moduledoc false
  # Inside, an error is an atom or `{kind, message}`. Each namespace shows it in its own way.

  @type kind :: atom() | {:file, File.posix() | atom()}
  @type error :: {:error, {kind(), String.t()} | atom()}
  @type t(value) :: {:ok, value} | error()

  @spec invalid(String.t()) :: error()
  def invalid(message), do: {:error, {:invalid, message}}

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
  def plain({:error, {_kind, message}}), do: {:error, message}
  def plain(other), do: other

  @spec unwrap!(t(a)) :: a when a: var
  def unwrap!(result) do
    case plain(result) do
      {:ok, value} -> value
      {:error, reason} -> raise Pytok.Error, reason: reason
    end
  end

  @doc "As iree_tokenizers gives it."
  @spec iree(t(a)) :: {:ok, a} | {:error, {atom(), String.t()}} when a: var
  def iree({:error, {kind, message}}), do: {:error, {iree_kind(kind), message}}
  def iree({:error, :not_found}), do: {:error, {:not_found, "resource not found"}}
  def iree({:error, atom}), do: {:error, {atom, Exception.message(%Pytok.Error{reason: atom})}}
  def iree(ok), do: ok

  defp iree_kind(kind) when kind in [:invalid, :vocabulary], do: :invalid_argument
  defp iree_kind(:limit), do: :resource_exhausted
  defp iree_kind({:file, _posix}), do: :not_found
  defp iree_kind(kind), do: kind
end
