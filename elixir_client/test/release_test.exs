defmodule Pytok.ReleaseTest do
  use ExUnit.Case

  import Pytok.Helpers

  @moduletag timeout: 900_000

  # Under /tmp, which another user can reach.
  setup do
    folder =
      Path.join("/tmp", "pytok-release-#{System.pid()}-#{System.unique_integer([:positive])}")

    File.mkdir_p!(folder)

    on_exit(fn ->
      System.cmd("chmod", ["-R", "u+w", folder])
      File.rm_rf!(folder)
    end)

    %{folder: folder, app: new_app(folder)}
  end

  defp new_app(folder) do
    checkout = Path.join(folder, "checkout")

    for path <-
          ~w(pytok_port priv pyproject.toml setup.py README.md elixir_client/lib elixir_client/mix.exs) do
      File.mkdir_p!(Path.dirname(Path.join(checkout, path)))
      File.cp_r!(Path.join("..", path), Path.join(checkout, path))
    end

    app = Path.join(folder, "app")
    File.mkdir_p!(Path.join(app, "priv"))
    write!(app, "priv/tokenizer.json", letters_json())

    write!(app, "mix.exs", """
    defmodule Shop.MixProject do
      use Mix.Project
      def project, do: [app: :shop, version: "1.0.0", deps: [{:tokenizers, path: "../checkout/elixir_client"}]]
    end
    """)

    app
  end

  defp mix(app, args, env) do
    env = [{"MIX_ENV", "prod"}, {"MIX_BUILD_ROOT", nil}, {"PYTOK_PYTHON", nil}] ++ env
    System.cmd("mix", args, cd: app, env: Map.to_list(Map.new(env)), stderr_to_stdout: true)
  end

  test "a release runs elsewhere: read-only, with no checkout, compiler or network", %{
    folder: folder,
    app: app
  } do
    release = Path.join(folder, "moved")
    assert {output, 0} = mix(app, ["release"], [])
    assert output =~ "Installing pytok_port"
    assert {again, 0} = mix(app, ["compile"], [])
    refute again =~ "Installing"

    File.rename!(Path.join(app, "_build/prod/rel/shop"), release)
    for gone <- [app, Path.join(folder, "checkout")], do: File.rm_rf!(gone)
    {_, 0} = System.cmd("chmod", ["-R", "a+rX,a-w", release])

    code = """
    {:ok, tokenizer} = Tokenizers.Tokenizer.from_file(Application.app_dir(:shop, "priv/tokenizer.json"))
    IO.inspect({Pytok.count(tokenizer, "a b a"), Pytok.info().kernels})
    """

    [command | args] = confined() ++ [Path.join(release, "bin/shop"), "eval", code]

    env = [
      {"PYTOK_PYTHON", nil},
      {"CC", "false"},
      {"PIP_NO_INDEX", "1"},
      {"HOME", "/nonexistent"}
    ]

    assert System.cmd(command, args, cd: "/", env: env) ==
             {"{{:ok, 3}, #{Pytok.info().kernels}}\n", 0}
  end

  # Root could write anyway. So it becomes nobody, if nobody can run Erlang and this version of
  # Python, and in a network of its own where that is allowed.
  defp confined do
    nobody = ~w(setpriv --reuid=65534 --regid=65534 --clear-groups env)
    python = "python" <> Path.rootname(Pytok.info().python)

    probes = [
      [python, "-c", ""],
      [System.find_executable("erl"), "-noshell", "-s", "erlang", "halt"]
    ]

    Enum.find([~w(unshare --net) ++ nobody, nobody], [], fn prefix ->
      Enum.all?(probes, &works?(prefix ++ &1))
    end)
  end

  defp works?([command | args]) do
    System.find_executable(command) &&
      match?({_, 0}, System.cmd(command, args, cd: "/", stderr_to_stdout: true))
  end

  test "compiling names what to install", %{folder: folder, app: app} do
    {_, 0} = System.cmd(python(), ["-m", "venv", "--without-pip", Path.join(folder, "bare")])

    for {python, advice} <- [
          {Path.join(folder, "missing"), ~r/was not found.*apt install python3/s},
          {script!(folder, "exit 1"), ~r/too old.*apt install python3/s},
          {Path.join(folder, "bare/bin/python"), ~r/has no pip.*apt install python3-pip/s}
        ] do
      assert {output, 1} = mix(app, ["compile"], [{"PYTOK_PYTHON", python}])
      assert output =~ advice
    end
  end
end
