defmodule Pytok.Call.Telemetry do
  @moduledoc false
  # If `:telemetry` has a handler, it is loaded. So checking that costs no trip to the code server.

  @compile {:no_warn_undefined, :telemetry}

  @spec loaded?() :: boolean()
  def loaded?, do: function_exported?(:telemetry, :span, 3)

  @spec span(atom(), map(), (() -> result)) :: result when result: var
  def span(name, metadata, fun) do
    if loaded?() do
      :telemetry.span([:pytok, name], metadata, fn ->
        result = fun.()
        {result, Map.put(metadata, :error, error(result))}
      end)
    else
      fun.()
    end
  end

  @spec event([atom()], map(), map()) :: :ok
  def event(name, measurements, metadata) do
    if function_exported?(:telemetry, :execute, 3),
      do: :telemetry.execute([:pytok | name], measurements, metadata)

    :ok
  end

  # Only the cause, as a message may quote the user's data.
  defp error({:error, error}) when is_tuple(error), do: elem(error, 0)
  defp error({:error, reason}), do: reason
  defp error(_ok), do: nil
end
