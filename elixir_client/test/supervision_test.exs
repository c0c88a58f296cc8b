defmodule Pytok.SupervisionTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir

  defp ebin, do: Application.app_dir(:tokenizers, "ebin")
  defp run(args, options), do: System.cmd("elixir", ["-pa", ebin() | args], options)

  test "under a user's supervisor, calls outlast the kill of any process of the pool" do
    name = __MODULE__.Pool
    # This supervisor gives up at any restart but the one that the pool's own kill needs.
    options = [strategy: :one_for_one, max_restarts: 1, max_seconds: 3600]
    start = {Supervisor, :start_link, [[{Pytok.Pool, name: name, size: 2}], options]}
    supervisor = start_supervised!(%{id: :user, start: start, type: :supervisor})
    tokenizer = Pytok.on_pool(letters(), name)

    for process <- [:"#{name}.Worker1", :"#{name}.Worker2", :"#{name}.Router", name] do
      stopped = os_pids(name)
      for os_pid <- stopped, do: signal(os_pid, "STOP")
      calls = Task.async(fn -> count_at_once(tokenizer, 20) end)
      eventually(fn -> unanswered(name) == 20 end)
      kill(process)
      for os_pid <- stopped, do: signal(os_pid, "CONT")
      assert ids(tokenizer, "b") == [2]
      assert Task.await(calls, 60_000) == List.duplicate({:ok, 2}, 20)
      eventually(fn -> not Enum.any?(stopped -- os_pids(name), &running?/1) end)
    end

    assert Process.alive?(supervisor)

    eventually(fn ->
      Pytok.Pool.Directory.routers(name) == [Process.whereis(:"#{name}.Router")]
    end)
  end

  test "a pool that was stopped is reported as not running" do
    pool = start_pool()
    stop_supervised!(pool)
    assert {:error, message} = Pytok.count(Pytok.on_pool(letters(), pool), "a", timeout: 0)
    assert message =~ "is not running"
  end

  test "a permanent app outlasts the kill of each process in its tree" do
    code = """
    import Pytok.Helpers
    Logger.configure(level: :none)
    Application.put_env(:tokenizers, :pool, size: 1)
    {:ok, _} = Application.ensure_all_started(:tokenizers, :permanent)
    tokenizer = letters()

    children = Enum.flat_map([Pytok.Supervisor, Pytok.Pool], &Supervisor.which_children/1)
    names = for {_, pid, _, _} <- children, do: elem(Process.info(pid, :registered_name), 1)

    for name <- names ++ names do
      kill(name)
      {:ok, 2} = Pytok.count(tokenizer, "a b")
    end

    eventually(fn -> Pytok.count(Pytok.on_pool(tokenizer, {:cluster, Pytok.Pool}), "a") == {:ok, 1} end)
    IO.inspect(Pytok.Pool in names)
    """

    assert run(["-e", code], []) == {"true\n", 0}
  end

  test "a temporary app that has ended is started by the next call" do
    code = """
    import Pytok.Helpers
    Logger.configure(level: :none)
    Application.put_env(:tokenizers, :pool, size: 1)
    tokenizer = letters()
    kill(Pytok.Supervisor)
    eventually(fn -> not List.keymember?(Application.started_applications(), :tokenizers, 0) end)
    IO.inspect(Pytok.count(tokenizer, "a b"))
    """

    assert run(["-e", code], []) == {"{:ok, 2}\n", 0}
  end

  test "calls wait for a worker that is killed again and again while it starts", %{
    tmp_dir: folder
  } do
    script = """
    echo >> '#{folder}/starts'
    [ $(wc -l < '#{folder}/starts') -le 6 ] && kill -KILL $$
    exec '#{python()}' "$@"
    """

    tokenizer = Pytok.on_pool(letters(), start_pool(python: script!(folder, script)))
    assert count_at_once(tokenizer, 8) == List.duplicate({:ok, 2}, 8)
  end

  test "calls go to another worker if theirs never starts", %{tmp_dir: folder} do
    tokenizer = letters()

    for {failure, index} <- Enum.with_index(["kill -KILL $$", "exec sleep 60"]) do
      script = ~s(mkdir '#{folder}/#{index}' 2>/dev/null || #{failure}\nexec '#{python()}' "$@")
      pool = start_pool(size: 2, python: script!(folder, script), start_timeout: 60_000)
      assert count_at_once(Pytok.on_pool(tokenizer, pool), 8) == List.duplicate({:ok, 2}, 8)
      stop_supervised!(pool)
    end
  end

  test "a Python that crashes as it starts is reported, not waited for", %{tmp_dir: folder} do
    pool = start_pool(python: script!(folder, "ulimit -c 0; kill -SEGV $$"))
    assert {:error, message} = Pytok.count(Pytok.on_pool(letters(), pool), "a")
    assert message =~ "exit_status, 139"
  end

  test "a damaged part is its caller's error alone" do
    pool = start_pool()
    tokenizer = Pytok.on_pool(letters(), pool)
    os_pids(pool)
    workers = Pytok.Pool.workers(pool)
    {digest, packed} = tokenizer.parts.model
    cut = binary_part(packed, 0, byte_size(packed) - 3)

    parts =
      for part <- [{digest, cut}, {digest, "\0"}, {digest, nil}, {digest, {1}}, nil],
          do: %{tokenizer.parts | model: part}

    for damaged <- [nil, :lost | parts] do
      assert {:error, message} = Tokenizer.encode(%{tokenizer | parts: damaged}, "a")
      assert message =~ "damaged"
    end

    assert ids(tokenizer, "a") == [1]
    assert Pytok.Pool.workers(pool) == workers
  end

  test "a tokenizer in a module attribute leaves runtime.exs its say", %{tmp_dir: folder} do
    for name <- ~w(lib config), do: File.mkdir_p!(Path.join(folder, name))

    write!(folder, "mix.exs", """
    defmodule Shop.MixProject do
      use Mix.Project
      def project, do: [app: :shop, version: "1.0.0", prune_code_paths: false]
      def application, do: [extra_applications: [:tokenizers]]
    end
    """)

    write!(folder, "config/config.exs", "import Config\nconfig :tokenizers, pool: [size: 1]")
    write!(folder, "config/runtime.exs", "import Config\nconfig :tokenizers, pool: [size: 2]")

    for name <- ~w(Shop Till) do
      write!(folder, "lib/#{name}.ex", """
      defmodule #{name} do
        @tokenizer Pytok.Helpers.letters()
        def count(text), do: Pytok.count(@tokenizer, text)
      end
      """)
    end

    code = ~s[IO.inspect({Shop.count("a b"), length(Pytok.Pool.workers())})]
    options = [cd: folder, env: [{"MIX_BUILD_ROOT", nil}], stderr_to_stdout: true]
    assert {output, 0} = run(["-S", "mix", "run", "-e", code], options)
    assert output =~ "{{:ok, 2}, 2}"
  end
end
