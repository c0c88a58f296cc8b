defmodule Mix.Tasks.Compile.PytokPython do
  @moduledoc false
  # Installs the Python side into the app's priv folder, where `mix release` finds it.

  use Mix.Task.Compiler

  @candidates ~w(python3 python3.15 python3.14 python3.13 python3.12 python3.11 python)
  @version_check "import sys; sys.exit(sys.version_info < (3, 11))"

  @impl true
  def run(_args) do
    named = Pytok.Pool.Python.configured()

    unless File.exists?(script("install.py")) do
      Mix.raise(
        "the Python side of :tokenizers is missing; depend on it with subdir:, not sparse:"
      )
    end

    flags = if named, do: ["--reuse"], else: []

    if run_script(interpreter(named), "install.py", [priv() | flags]),
      do: {:noop, []},
      else: Mix.raise("could not set up the Python side of :tokenizers; see the message above")
  end

  @impl true
  def clean, do: File.rm_rf!(priv())

  @doc "Runs a script that may build a bundle, shows its output, and tells whether it succeeded."
  @spec run_script(Path.t(), String.t(), [String.t()]) :: boolean()
  def run_script(python, name, args) do
    wheels = Application.get_env(:tokenizers, :wheels) || System.get_env("PYTOK_WHEELS")
    args = ["-E", "-B", script(name) | args] ++ if(wheels, do: ["--wheels", wheels], else: [])
    match?({_, 0}, System.cmd(python, args, into: IO.stream(), stderr_to_stdout: true))
  end

  @doc "A script of the Python side: in a Mix package's `python`, or above the client in a clone."
  @spec script(String.t()) :: Path.t()
  def script(name) do
    client =
      if Mix.Project.config()[:app] == :tokenizers,
        do: Path.dirname(Mix.Project.project_file()),
        else: Map.fetch!(Mix.Project.deps_paths(), :tokenizers)

    packaged = Path.join([client, "python/priv", name])
    if File.exists?(packaged), do: packaged, else: Path.expand("../priv/#{name}", client)
  end

  defp priv, do: Path.join(Mix.Project.app_path(), "priv")

  defp interpreter(named) do
    names = if named, do: [named], else: @candidates
    found = names |> Enum.map(&System.find_executable/1) |> Enum.reject(&is_nil/1)

    Enum.find(found, &new_enough?/1) ||
      Mix.raise("""
      :tokenizers needs Python 3.11 or later, and #{problem(found, hd(names))}.
      On Debian: apt install python3 python3-pip python3-dev gcc
      On macOS: brew install python
      To use another interpreter: config :tokenizers, python: PATH
      """)
  end

  defp new_enough?(python) do
    match?({_, 0}, System.cmd(python, ["-E", "-c", @version_check], stderr_to_stdout: true))
  end

  defp problem([], name), do: "#{name} was not found"
  defp problem([python | _], _name), do: "#{python} is too old or doesn't run"
end
