defmodule Pytok.Pool.Remedy do
  @moduledoc false
  # What to tell someone whose Python side doesn't work. A release has no Mix, so no advice there
  # names it.

  alias Pytok.Pool.Python

  @spec rebuild() :: String.t()
  def rebuild, do: "Run: mix deps.compile tokenizers --force"

  @doc "The whole message for a worker that can't start."
  @spec for_start(String.t()) :: String.t()
  def for_start(problem),
    do: "the tokenizer's Python worker can't start: #{String.trim_trailing(problem)} #{advice()}"

  @doc "The whole message for a worker's notice that it has no kernels."
  @spec for_notice(String.t()) :: String.t()
  def for_notice(notice), do: if(under_mix?(), do: "#{notice} #{rebuild()}", else: notice)

  defp advice do
    cond do
      under_mix?() ->
        "Install the version of Python that built the app, or name an interpreter " <>
          "(config :tokenizers, python: PATH). After you upgrade Python or name another, " <>
          "run: mix deps.compile tokenizers --force"

      Python.embedded() ->
        "The release carries its own #{built_for()}. Build it for the platform that runs it, " <>
          "#{:erlang.system_info(:system_architecture)}, on a libc that is no newer."

      true ->
        "The release was built for #{built_for()}. Run it on that platform with that Python, " <>
          "which you can name in PYTOK_PYTHON, or build it again for this one, with the step " <>
          "Pytok.Release.embed_python/1 if it is to carry its own Python."
    end
  end

  # An extension's name is like "_regex.cpython-311-aarch64-linux-gnu.so".
  defp built_for do
    names = :filelib.wildcard(~c"python3.*/*/*.cpython-*.so", to_charlist(Python.priv()))

    case Regex.run(~r/\.cpython-3(\w+)-(.+)\.so$/, to_string(List.first(names))) do
      [_, minor, platform] -> "Python 3.#{minor} on #{platform}"
      nil -> "Python with pytok_port installed"
    end
  end

  defp under_mix?, do: Process.whereis(Mix.ProjectStack) != nil
end
