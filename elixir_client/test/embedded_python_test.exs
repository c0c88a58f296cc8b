defmodule Pytok.EmbeddedPythonTest do
  # A release that carries the `python3` on the PATH, or the one in PYTOK_TEST_EMBED.
  use ExUnit.Case

  import Pytok.{Apps, Helpers}

  @moduletag timeout: 900_000
  if :os.type() != {:unix, :linux}, do: @moduletag(skip: "only Linux can embed Python")

  @releases """
  [releases: [
    shop: [steps: [:assemble, &Pytok.Release.embed_python/1, :tar], applications: [ex_unit: :load]],
    early: [steps: [&Pytok.Release.embed_python/1, :assemble]],
    late: [steps: [:assemble, :tar, &Pytok.Release.embed_python/1], include_erts: false]
  ]]
  """
  # The tests of features that need neither Mix nor another Python.
  @features ~w(chat chunks components decode_stream iree lookups model_inputs pytok special_tokens
               stored tiktoken tokenizer)
  # What the release's own scripts run.
  @commands ~w(sh basename cut date dirname readlink sed cat grep mkdir od awk)

  setup_all do
    folder = new_folder()
    git = new_repository(Path.join(folder, "repository"))
    deps = [tokenizers: [git: git, subdir: "elixir_client"]]
    app = new_app(folder, :shop, deps, @releases)
    python = System.get_env("PYTOK_TEST_EMBED") || System.find_executable("python3")
    File.mkdir_p!(Path.join(app, "config"))

    write!(app, "config/config.exs", """
    import Config
    config :tokenizers, check_at_boot: true, python: #{inspect(python)}
    """)

    mix!(app, ["deps.get"])
    assert mix!(app, ["release", "shop"]) =~ "Embedded"

    # A colon would split a path in LD_LIBRARY_PATH.
    release = Path.join(folder, "deployed 10:30")
    File.mkdir!(release)
    archive = Path.join(app, "_build/prod/shop-1.0.0.tar.gz")
    {_, 0} = System.cmd("tar", ["xzf", archive], cd: release)
    {_, 0} = System.cmd("chmod", ["-R", "a-w", release])

    path = Path.join(folder, "commands")
    File.mkdir!(path)
    for name <- @commands, do: File.ln_s!(System.find_executable(name), Path.join(path, name))
    %{folder: folder, app: app, release: release, path: path, openssl: copy_openssl(folder)}
  end

  # A release needs the OpenSSL that its Erlang was built with, and conda's is not the system's.
  defp copy_openssl(folder) do
    :crypto.info_lib()
    [library] = Regex.run(~r"/\S+/libcrypto\.so\.\d+", File.read!("/proc/self/maps")) || [nil]
    File.mkdir!(copies = Path.join(folder, "openssl"))
    if library, do: File.cp!(library, Path.join(copies, Path.basename(library)))
    copies
  end

  # Runs code in the release, with no Python on the PATH and no HOME.
  defp eval!(%{release: release, path: path, openssl: openssl}, code, options) do
    env = [
      {"PATH", path},
      {"LANG", "C.UTF-8"},
      {"LD_LIBRARY_PATH", openssl} | options[:env] || []
    ]

    start = ["env", "-i" | for({name, value} <- env, do: "#{name}=#{value}")]
    code = "{:ok, _} = Application.ensure_all_started(:tokenizers)\n" <> code
    [command | args] = (options[:as] || []) ++ start ++ ["#{release}/bin/shop", "eval", code]
    {output, status} = System.cmd(command, args, cd: options[:cd] || "/", stderr_to_stdout: true)
    assert status == 0, output
    output
  end

  test "the release grows by at most 20 MB", %{release: release} do
    files = Path.wildcard(Path.join(release, "lib/tokenizers-*/priv/runtime/**"))
    assert Enum.sum(Enum.map(files, &File.stat!(&1).size)) in 1_000_000..20_000_000
  end

  test "it encodes as nobody, on the kernels, with the memory cap refused", context do
    {:ok, file} = Tokenizers.Tokenizer.save(gpt2(), Path.join(context.folder, "gpt2.json"))

    code = """
    {:ok, gpt2} = Pytok.load(#{inspect(file)})
    {:ok, encoding} = Tokenizers.Tokenizer.encode(gpt2, "Hello world")
    %{kernels: kernels, memory_cap: cap, stages: stages} = Pytok.info(gpt2)
    IO.inspect({Tokenizers.Encoding.get_ids(encoding), kernels, stages.model, cap})
    """

    assert eval!(context, code, as: confined([]), env: refusing_caps(context.folder)) ==
             "{[15496, 995], true, true, nil}\n"
  end

  test "it downloads with and without a place for the cache", context do
    hub = Pytok.WebServer.start(&hub_answer/1)
    cache = Path.join(context.folder, "downloads")

    code = """
    for opts <- [[], [cache_dir: #{inspect(cache)}]],
        load <- [&Pytok.load/2, &Tokenizers.Tokenizer.from_pretrained/2, &IREE.Tokenizers.Tokenizer.from_pretrained/2] do
      {:ok, tokenizer} = load.("owner/model", opts)
      {:ok, 2} = Pytok.count(tokenizer, "a b")
    end
    """

    assert eval!(context, code, env: [{"HF_ENDPOINT", hub.url}]) == ""
    assert File.ls!(cache) != []
  end

  defp hub_answer("/api/" <> _listing) do
    commit = String.duplicate("a", 40)
    {200, [], ~s({"sha": "#{commit}", "siblings": [{"rfilename": "tokenizer.json"}]})}
  end

  defp hub_answer(path) do
    if Path.basename(path) == "tokenizer.json",
      do: {200, [], letters_json()},
      else: {404, [{"x-error-code", "EntryNotFound"}], ""}
  end

  test "it passes the tests of features, and its workers map no code from outside", context do
    # The release then finds these in the cache.
    for name <- ~w(openai-community/gpt2 google-bert/bert-base-uncased), do: published(name)

    tests = ["support/*.ex" | Enum.map(@features, &"#{&1}_test.exs")]
    files = Enum.flat_map(tests, &Path.wildcard(Path.join(__DIR__, &1)))
    {helpers, files} = Enum.split_with(files, &String.ends_with?(&1, ".ex"))

    code = """
    ExUnit.start(autorun: false, capture_log: true, timeout: 120_000)
    {:ok, _, _} = Kernel.ParallelCompiler.compile(#{inspect(helpers)})
    Enum.each(#{inspect(files)}, &Code.require_file/1)
    %{failures: 0, total: total} = ExUnit.run()
    true = total > 100
    for %{os_pid: pid} <- Pytok.Pool.workers(), do: IO.write(File.read!("/proc/\#{pid}/maps"))
    """

    network = for {name, _} = set <- System.get_env(), name =~ ~r/^(HF_|SSL_)|_proxy$/i, do: set
    env = [{"PYTOK_TEST_HUB_CACHE", hub_cache()} | network]
    output = eval!(context, code, env: env, cd: context.folder)
    mapped = for [_, path] <- Regex.scan(~r" r-xp .*? (/.*)", output), uniq: true, do: path
    {inside, outside} = Enum.split_with(mapped, &String.starts_with?(&1, context.release))

    for needed <- ~w(bin/python _compiled _regex pyromark libstdc++),
        do: assert(Enum.any?(inside, &(&1 =~ needed)), needed)

    assert Enum.reject(outside, &(&1 =~ ~r"/(ld-[\w.-]+|lib(c|m|dl|pthread|rt|util)\.so\.\d)$")) ==
             []
  end

  test "mix release says why it can't embed", %{app: app, folder: folder} do
    for {name, reason} <- [early: "after :assemble", late: "before :tar"] do
      assert {output, 1} = mix(app, ["release", "#{name}"], [])
      assert output =~ reason
    end

    # With an `ldd` that lists nothing, the copy runs here only on this machine's libraries.
    tools = Path.join(folder, "tools")
    File.mkdir!(tools)
    File.rename!(script!(tools, "true"), Path.join(tools, "ldd"))
    env = [{"PATH", "#{tools}:#{System.get_env("PATH")}"}]
    assert {output, 1} = mix(app, ["release", "shop", "--overwrite"], env)
    assert output =~ ~r/outside the release|doesn't run a worker/
  end
end
