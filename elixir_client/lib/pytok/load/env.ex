defmodule Pytok.Load.Env do
  @moduledoc false
  # Environment variables. A blank one counts as unset, as compose files often leave them blank.

  @doc "The value of the first of these variables that is set."
  @spec get(String.t() | [String.t()]) :: String.t() | nil
  def get(names) do
    names
    |> List.wrap()
    |> Enum.map(&String.trim(System.get_env(&1, "")))
    |> Enum.find(&(&1 != ""))
  end

  @spec on?(String.t()) :: boolean()
  def on?(name), do: String.downcase(get(name) || "") in ~w(1 true yes on)
end
