defmodule Pytok.Apps do
  @moduledoc false
  # Apps outside the checkout that depend on a copy of it, and the confines of a deployed one.

  import ExUnit.Assertions
  import Pytok.Helpers

  @repository ~w(pytok_port priv pyproject.toml setup.py iree_tokenizers) ++
                ~w(elixir_client/lib elixir_client/mix.exs)

  def new_folder do
    # Under /tmp, which another user can reach.
    folder =
      Path.join("/tmp", "pytok-release-#{System.pid()}-#{System.unique_integer([:positive])}")

    ExUnit.Callbacks.on_exit(fn ->
      System.cmd("chmod", ["-R", "u+w", folder])
      File.rm_rf!(folder)
    end)

    folder
  end

  def new_repository(folder) do
    for path <- @repository do
      File.mkdir_p!(Path.dirname(Path.join(folder, path)))
      File.cp_r!(Path.join("..", path), Path.join(folder, path))
    end

    File.cp!("../.gitignore", Path.join(folder, ".gitignore"))
    commit = ~w(-c user.name=test -c user.email=test -c commit.gpgsign=false commit -qm test)
    for args <- [~w(init -q), ~w(add .), commit], do: {_, 0} = System.cmd("git", args, cd: folder)
    folder
  end

  def new_app(folder, name, deps, more \\ "[]") do
    app = Path.join(folder, "#{name}")
    File.mkdir_p!(Path.join(app, "lib"))

    write!(app, "mix.exs", """
    defmodule #{Macro.camelize("#{name}")}.MixProject do
      use Mix.Project
      def project, do: [app: #{inspect(name)}, version: "1.0.0", deps: #{inspect(deps)}] ++ #{more}
    end
    """)

    app
  end

  def run(command, app, args, env) do
    cache = Path.join(Path.dirname(app), "cache")
    usual = [{"MIX_ENV", "prod"}, {"MIX_BUILD_ROOT", nil}, {"PYTOK_CACHE_DIR", cache}]
    env = Map.new(usual ++ [{"PYTOK_PYTHON", nil}, {"PYTOK_WHEELS", nil}] ++ env)
    System.cmd(command, args, cd: app, env: Map.to_list(env), stderr_to_stdout: true)
  end

  def mix(app, args, env), do: run("mix", app, args, env)

  def mix!(app, args, env \\ []) do
    {output, status} = mix(app, args, env)
    assert status == 0, output
    output
  end

  @doc """
  The start of a command that runs as nobody, as root could write anyway, and in a network of its
  own where that is allowed. It is empty if nobody can't run Erlang and these `commands`.
  """
  def confined(commands) do
    nobody = ~w(setpriv --reuid=65534 --regid=65534 --clear-groups env)
    probes = [[System.find_executable("erl"), "-noshell", "-s", "erlang", "halt"] | commands]

    Enum.find([~w(unshare --net) ++ nobody, nobody], [], fn prefix ->
      Enum.all?(probes, &works?(prefix ++ &1))
    end)
  end

  defp works?([command | args]) do
    System.find_executable(command) &&
      match?({_, 0}, System.cmd(command, args, cd: "/", stderr_to_stdout: true))
  end

  @doc "An environment in which Linux refuses a memory cap, as macOS does by itself."
  def refusing_caps(folder) do
    source = """
    #include <errno.h>
    int setrlimit(int resource, const void *limits) { errno = EINVAL; return -1; }
    int setrlimit64(int resource, const void *limits) { errno = EINVAL; return -1; }
    """

    library = Path.join(folder, "refusal.so")

    {_, 0} =
      System.cmd("cc", ["-shared", "-fPIC", "-o", library, write!(folder, "refusal.c", source)])

    [{"LD_PRELOAD", library}]
  end
end
