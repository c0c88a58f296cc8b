defmodule Mix.Tasks.Pytok.Doctor do
  @shortdoc "Checks the Python side of :tokenizers"

  @moduledoc """
  Shows the interpreter, bundle, memory cap, kernels and caches in use, and the remedy for what is wrong.

      $ mix pytok.doctor

  It reads your configuration and starts one worker as the default pool would, but it doesn't
  start your app. It takes no options, and exits with status 1 if it names a remedy.
  """

  use Mix.Task

  alias Pytok.Pool.Python

  @requirements ["app.config"]

  @impl true
  def run(args) do
    if args != [], do: Mix.raise("mix pytok.doctor takes no arguments")
    options = Application.get_env(:tokenizers, :pool) || []
    findings = python_side(options[:python]) ++ worker(options)

    for {subject, found, remedy} <- findings do
      Mix.shell().info(String.pad_trailing(subject, 13) <> found)
      if remedy != "", do: Mix.shell().info([:red, "  Remedy:    ", :reset, remedy])
    end

    if Enum.any?(findings, fn {_subject, _found, remedy} -> remedy != "" end),
      do: exit({:shutdown, 1})
  end

  defp python_side(option) do
    script = Mix.Tasks.Compile.PytokPython.script("doctor.py")
    # These flags hide PYTHONPATH and the user's site-packages, which a worker doesn't see either.
    args = ["-E", "-s", "-B", script, Python.priv()]

    with {:ok, python, flags} <- Python.find(option),
         {output, 0} <- System.cmd(python, args ++ flags, stderr_to_stdout: true) do
      for line <- String.split(output, "\n"),
          [subject, found, remedy] <- [String.split(line, "\t")],
          do: {subject, found, remedy}
    else
      {:error, problem} ->
        [{"Interpreter", problem, "Install Python 3.11 or later."}]

      {output, _status} ->
        last_line = output |> String.trim() |> String.split("\n") |> List.last()
        [{"Interpreter", "can't run the checks: #{last_line}", "Use Python 3.11 or later."}]
    end
  end

  defp worker(options) do
    # A worker's errors are printed as findings, so its log would only repeat them.
    Logger.put_module_level(Pytok.Pool.Worker.Lifecycle, :none)
    Application.put_env(:tokenizers, :pool, Keyword.put(options, :size, 1))
    info = Pytok.info()
    runs = "runs pytok_port #{info.version} on Python #{info.python}"
    [{"Worker", runs, ""}, memory(info, options), kernels(info)]
  rescue
    error in Pytok.Error -> [{"Worker", "doesn't answer", Exception.message(error)}]
  end

  # A missing cap has no remedy, and must not fail the doctor on every Mac.
  defp memory(%{memory_cap: nil}, options) do
    if options[:max_worker_bytes] == :infinity,
      do: {"Memory", "no cap, as :max_worker_bytes is :infinity", ""},
      else: {"Memory", "no cap, as this system refuses :max_worker_bytes", ""}
  end

  defp memory(%{memory_cap: bytes}, _options),
    do: {"Memory", "a worker may use #{div(bytes, 1024 * 1024)} MiB", ""}

  defp kernels(%{kernels: true}), do: {"Kernels", "compiled", ""}

  defp kernels(_info) do
    if System.get_env("PYTOK_KERNELS") == "0" do
      {"Kernels", "turned off, so tokenizing is far slower", "Unset PYTOK_KERNELS."}
    else
      {"Kernels", "not compiled, so tokenizing is far slower",
       "Install a C compiler and Python's headers (on Debian: apt install gcc python3-dev; " <>
         "on macOS: xcode-select --install), then: mix deps.compile tokenizers --force"}
    end
  end
end
