defmodule Pytok.ReleaseTest do
  # Apps outside the checkout. There is one real build, and the rest come from its cache.
  use ExUnit.Case

  import Pytok.{Apps, Helpers}

  @moduletag timeout: 900_000

  @no_building [{"CC", "false"}, {"PIP_NO_INDEX", "1"}, {"PIP_FIND_LINKS", nil}]

  # It reaches each dependency of the worker: regex, msgpack, Jinja2, the Markdown parser and,
  # through the error for a file that is no model, protobuf.
  @script """
  {:ok, tokenizer} = Tokenizers.Tokenizer.from_buffer(#{inspect(letters_json())})
  {:ok, 3} = Pytok.count(tokenizer, "a b a")
  {:ok, [_, _]} = Pytok.chunk(tokenizer, "# a\\nb\\n# b\\na", max_tokens: 4, format: :markdown)
  {:ok, "b"} = Pytok.Chat.render(tokenizer, [%{role: "user", content: "b"}], jinja: "{{ messages[0].content }}")
  {:error, {_, message}} = IREE.Tokenizers.Tokenizer.from_buffer(<<10, 99>>, format: :sentencepiece_model)
  true = message =~ "SentencePiece"
  IO.inspect(Map.take(Pytok.info(), [:kernels, :version]))
  """

  setup_all do
    folder = new_folder()
    git = new_repository(Path.join(folder, "repository"))
    app = new_app(folder, :shop, tokenizers: [git: git, subdir: "elixir_client", override: true])
    mix!(app, ["deps.get"])
    assert mix!(app, ["compile"]) =~ "Installing pytok_port"
    %{folder: folder, git: git, app: app}
  end

  defp script_output, do: inspect(Map.take(Pytok.info(), [:kernels, :version])) <> "\n"

  defp bundle(app) do
    [bundle] = Path.wildcard(Path.join(app, "_build/prod/lib/tokenizers/priv/python3.*"))
    bundle
  end

  test "the bundle is at most 16 MB, and has no command line", %{app: app} do
    files = app |> bundle() |> Path.join("**") |> Path.wildcard() |> Enum.reject(&File.dir?/1)
    assert Enum.sum(Enum.map(files, &File.stat!(&1).size)) in 1..16_000_000
    assert Path.wildcard(Path.join(bundle(app), "{typer,rich,pydantic,pygments,Cython}")) == []
  end

  test "a release runs elsewhere: read-only, with no checkout, cache, compiler or network", %{
    folder: folder,
    app: app
  } do
    release = Path.join(folder, "moved")
    refute mix!(app, ["release"]) =~ "Installing"
    File.rename!(Path.join(app, "_build/prod/rel/shop"), release)
    {_, 0} = System.cmd("chmod", ["-R", "a+rX,a-w", release])

    for path <- [app, Path.join(folder, "cache")] do
      File.rename!(path, path <> "-hidden")
      on_exit(fn -> File.rename!(path <> "-hidden", path) end)
    end

    python = "python" <> Path.rootname(Pytok.info().python)

    [command | args] =
      confined([[python, "-c", ""]]) ++ [Path.join(release, "bin/shop"), "eval", @script]

    env = [{"PYTOK_PYTHON", nil}, {"PYTOK_CACHE_DIR", "/dev/null"}, {"HOME", "/nonexistent"}]
    assert System.cmd(command, args, cd: "/", env: env ++ @no_building) == {script_output(), 0}
  end

  test "a release for another platform names that, and can refuse to boot", %{app: app} do
    release = Path.join(app, "foreign")
    mix!(app, ["release", "--path", release])

    boot = """
    Application.put_env(:tokenizers, :check_at_boot, true)
    {:error, _} = Application.ensure_all_started(:tokenizers)
    nil = Process.whereis(Pytok.Supervisor)
    """

    call = """
    {:ok, _} = Application.ensure_all_started(:tokenizers)
    {:error, message} = Tokenizers.Tokenizer.from_buffer(#{inspect(letters_json())})
    IO.puts(message)
    """

    for path <- Path.wildcard(Path.join(release, "lib/tokenizers-*/priv/**/*.cpython-*.so")),
        do:
          File.rename!(
            path,
            String.replace(path, ~r/(cpython-\w+)-[\w-]+/, "\\1-sparc-linux-gnu")
          )

    for script <- [boot, call] do
      assert {output, 0} = run(Path.join(release, "bin/shop"), app, ["eval", script], [])
      assert output =~ "it was built for sparc-linux-gnu"
      refute output =~ ~r/\bmix |compiler/
    end
  end

  test "the Mix package stands in for tokenizers under a library", %{folder: folder} do
    dist = Path.join(folder, "dist")
    args = ["../scripts/package.py", "--mix-only", dist]
    {_, 0} = System.cmd(python(), args, env: [{"PYTHONPATH", "../priv"}])
    version = Pytok.info().version
    built = Path.join(dist, "pytok-#{version}")

    code = """
    Mix.start()
    Code.require_file("mix.exs")
    config = Mix.Project.config()
    IO.puts(Enum.join([config[:package][:name], config[:version] | config[:package][:files]], " "))
    """

    {output, 0} = run("elixir", built, ["-e", code], [])
    assert ["pytok", ^version | files] = String.split(output)
    assert Enum.sort(files) == Enum.sort(File.ls!(built))

    new_app(folder, :library, [{:tokenizers, "~> 0.5", path: "../the_nif"}])
    deps = [library: [path: "../library"], tokenizers: [path: built, override: true]]
    output = folder |> new_app(:from_package, deps) |> mix!(["run", "-e", @script], @no_building)
    assert output =~ "Set up pytok_port from"
    assert String.ends_with?(output, script_output())
    assert Enum.sort(files) == Enum.sort(File.ls!(built))
  end

  test "Mix.install swaps iree_tokenizers under a library", %{folder: folder, git: git} do
    library = new_app(folder, :iree_library, [{:iree_tokenizers, "~> 0.8", path: "../the_nif"}])

    write!(library, "lib/library.ex", """
    defmodule Library do
      def load(json), do: IREE.Tokenizers.Tokenizer.from_buffer(json)
    end
    """)

    deps = [
      iree_library: [path: library],
      iree_tokenizers: [git: git, subdir: "iree_tokenizers", override: true]
    ]

    code = """
    Mix.install(#{inspect(deps)})
    {:ok, _} = Library.load(#{inspect(letters_json())})
    """

    env = [{"MIX_INSTALL_DIR", Path.join(folder, "installs")} | @no_building]
    assert {output, 0} = run("elixir", library, ["-e", code <> @script], env)
    assert output =~ "Set up pytok_port from"
    refute output =~ "IREE.Tokenizers"
    assert String.ends_with?(output, script_output())
  end

  test "the doctor and a worker name the command that repairs a build", %{app: app} do
    healthy = ~r/Interpreter.*Bundle.*Build cache.*Table cache.*Worker.*Kernels +compiled/s
    assert mix!(app, ["pytok.doctor"]) =~ healthy
    assert {output, 0} = mix(app, ["pytok.doctor"], refusing_caps(app))
    assert output =~ ~r/Memory +no cap, as this system refuses/
    assert {output, 1} = mix(app, ["pytok.doctor"], [{"PYTOK_KERNELS", "0"}])
    assert output =~ "Unset PYTOK_KERNELS"
    assert {output, 1} = mix(app, ["pytok.doctor"], [{"PYTOK_PYTHON", "/nonexistent"}])
    assert output =~ ~r"Interpreter +/nonexistent was not found"

    # This is how a build looks after Python is upgraded.
    File.rename!(bundle(app), Path.join(Path.dirname(bundle(app)), "python3.1"))
    assert {output, 1} = mix(app, ["pytok.doctor"], [])
    assert output =~ "is for another Python"
    [_, command] = Regex.run(~r/this build is for python3\.1\. .* run: mix (.*)/, output)
    mix!(app, String.split(command), @no_building)
    assert mix!(app, ["pytok.doctor"]) =~ healthy
  end

  test "compiling names what to install", %{folder: folder, git: git} do
    app = new_app(folder, :unlucky, tokenizers: [path: Path.join(git, "elixir_client")])

    for {python, advice} <- [
          {Path.join(folder, "missing"), ~r/was not found.*apt install python3/s},
          {script!(folder, "exit 1"), ~r/too old.*apt install python3/s}
        ] do
      assert {output, 1} = mix(app, ["compile"], [{"PYTOK_PYTHON", python}])
      assert output =~ advice
    end
  end
end
