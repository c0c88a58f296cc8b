defmodule Pytok.Pool.Python do
  @moduledoc false
  # Finding the interpreter, and starting, writing to and ending its process.

  alias Pytok.Pool.Config

  # SIGILL, SIGABRT, SIGFPE and SIGSEGV.
  @crash_signals [4, 6, 8, 11]

  @spec configured() :: String.t() | nil
  def configured, do: Application.get_env(:tokenizers, :python) || System.get_env("PYTOK_PYTHON")

  @doc "The interpreter that `Pytok.Release.embed_python/1` has put in this release, if any."
  @spec embedded() :: Path.t() | nil
  def embedded, do: if(File.dir?(runtime()), do: Path.join(runtime(), "bin/python"))

  defp runtime, do: Path.join(priv(), "runtime")

  @spec open(Config.t()) :: {:ok, port()} | {:error, String.t()}
  def open(config) do
    with {:ok, python, flags} <- find(config.python),
         do: spawn_port(python, [Path.join(priv(), "launch.py") | flags ++ Config.flags(config)])
  end

  @doc """
  The interpreter for a pool with this `:python` option, and the launcher's flags for it.

  Unless the user named it, the launcher may change to another that fits the build.
  """
  @spec find(String.t() | nil) :: {:ok, String.t(), [String.t()]} | {:error, String.t()}
  def find(option) do
    # An embedded Python comes before the configured one, which names an interpreter on the machine
    # that built the release.
    {candidates, flags} =
      case option || embedded() || configured() do
        nil -> {built_with(priv()) ++ ["python3"], ["--any-python"]}
        named -> {[named], []}
      end

    case Enum.find_value(candidates, &System.find_executable/1) do
      nil -> {:error, "#{Enum.join(candidates, " or ")} was not found."}
      python -> {:ok, python, flags}
    end
  end

  @spec priv() :: Path.t()
  def priv, do: Application.app_dir(:tokenizers, "priv")

  # The interpreter that compiled the app, and then the names of its bundles, such as "python3.11".
  # Those find the same version on the PATH of a machine that has it in another place.
  defp built_with(priv) do
    with {:ok, path} <- File.read(Path.join(priv, "interpreter")),
         {:ok, names} <- File.ls(priv) do
      [path | Enum.filter(names, &String.starts_with?(&1, "python3."))]
    else
      _ -> []
    end
  end

  defp spawn_port(python, args) do
    # -I keeps PYTHONPATH, PYTHONHOME and the working directory from shadowing our imports.
    options = [:binary, :exit_status, :nouse_stdio, packet: 4, busy_limits_port: :disabled]

    # An embedded Python has no site-packages, and lacks the codecs of some locales.
    {flags, env} =
      if python == embedded(),
        do: {~w(-I -S -Xutf8), [{~c"LD_LIBRARY_PATH", embedded_libraries()}]},
        else: {~w(-I), []}

    env = [{~c"PYTOK_ERROR_DETAILS", ~c"1"} | env]
    {:ok, Port.open({:spawn_executable, python}, [args: flags ++ args, env: env] ++ options)}
  rescue
    error -> {:error, "#{python} can't be run: #{Exception.message(error)}."}
  end

  # The dynamic loader splits LD_LIBRARY_PATH at ":" and ";". A folder whose path has either is
  # named through $ORIGIN, which glibc expands to the interpreter's folder.
  defp embedded_libraries do
    folder = Path.join(runtime(), "lib")
    if String.contains?(folder, [":", ";"]), do: ~c"$ORIGIN/../lib", else: to_charlist(folder)
  end

  @doc "Writes a frame. It sends a message, as `Port.command/2` raises if Python has just ended."
  @spec write(port(), iodata()) :: term()
  def write(port, frame), do: send(port, {self(), {:command, frame}})

  @spec os_pid(port() | nil) :: pos_integer() | nil
  def os_pid(port) do
    with {:os_pid, pid} <- port && Port.info(port, :os_pid), do: pid
  end

  @doc "Whether a port's end came from outside, and was not Python's own exit or crash."
  @spec killed?(term()) :: boolean()
  def killed?({:exit_status, status}), do: status > 128 and (status - 128) not in @crash_signals
  def killed?(reason), do: reason != :bad_frame

  @doc "Ends the process and its group. Closing the port alone would not end a stopped one."
  @spec kill(port()) :: :ok
  def kill(port) do
    if pid = os_pid(port), do: :os.cmd(~c"kill -9 -#{pid} #{pid}")
    Process.exit(port, :kill)
    :ok
  end
end
