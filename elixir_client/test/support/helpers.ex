defmodule Pytok.Helpers do
  @moduledoc false

  import ExUnit.Assertions

  alias Tokenizers.{Encoding, Model, PreTokenizer, Tokenizer}

  def gpt2, do: published("openai-community/gpt2")
  def bert, do: published("google-bert/bert-base-uncased")

  @doc "Where tests keep their downloads. A release that runs them has no Mix, and names a folder."
  def hub_cache,
    do: System.get_env("PYTOK_TEST_HUB_CACHE") || Path.join(Mix.Project.build_path(), "hub")

  def published(name) do
    with nil <- :persistent_term.get({__MODULE__, name}, nil) do
      {:ok, tokenizer} = Tokenizer.from_pretrained(name, cache_dir: hub_cache())
      :persistent_term.put({__MODULE__, name}, tokenizer)
      tokenizer
    end
  end

  @doc "Gives `a` the id 1, `b` the id 2, and other words 0."
  def letters do
    {:ok, model} = Model.WordLevel.init(%{"<unk>" => 0, "a" => 1, "b" => 2})
    {:ok, tokenizer} = Tokenizer.init(model)
    Tokenizer.set_pre_tokenizer(tokenizer, PreTokenizer.whitespace_split())
  end

  def letters_json do
    ~s({"model": {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}},
        "pre_tokenizer": {"type": "WhitespaceSplit"}})
  end

  @doc "A tokenizer, and a text on which its pattern backtracks without end."
  def endless do
    pattern = PreTokenizer.split_regex("(a|aa|aaa)+\\1b(?<!a)", :isolated)
    {Tokenizer.set_pre_tokenizer(letters(), pattern), String.duplicate("a", 90) <> "cb"}
  end

  def encode!(tokenizer, input, opts \\ []) do
    {:ok, encoding} = Tokenizer.encode(tokenizer, input, opts)
    encoding
  end

  def ids(tokenizer, input, opts \\ []),
    do: tokenizer |> encode!(input, opts) |> Encoding.get_ids()

  def count_at_once(tokenizer, callers) do
    tasks = for _ <- 1..callers, do: Task.async(fn -> Pytok.count(tokenizer, "Hello world") end)
    Task.await_many(tasks, 60_000)
  end

  def start_pool(options \\ []) do
    name = :"pool#{System.unique_integer([:positive])}"

    ExUnit.Callbacks.start_supervised!(
      {Pytok.Pool, Keyword.merge([name: name, size: 1], options)}
    )

    name
  end

  @doc "The number of a pool's unanswered requests."
  def unanswered(pool), do: pool |> Pytok.Pool.workers() |> Enum.map(& &1.load) |> Enum.sum()

  @doc "Kills a process, and waits until it is gone."
  def kill(name) when is_atom(name), do: kill(eventually(fn -> Process.whereis(name) end))

  def kill(pid) do
    monitor = Process.monitor(pid)
    Process.exit(pid, :kill)
    assert_receive {:DOWN, ^monitor, _, _, _}, 10_000
    :ok
  end

  @doc "Starts callers that wait without a deadline, and gives their pids."
  def spawn_callers(tokenizer, count) do
    for _ <- 1..count, do: spawn(fn -> Pytok.count(tokenizer, "a", timeout: :infinity) end)
  end

  def os_pids(pool) do
    eventually(fn -> Enum.all?(Pytok.Pool.workers(pool), &(&1.status == :ready)) end)
    Enum.map(Pytok.Pool.workers(pool), & &1.os_pid)
  end

  def signal(os_pid, name), do: :os.cmd(~c"kill -#{name} #{os_pid}")

  def running?(os_pid) do
    {state, _status} = System.cmd("ps", ["-o", "stat=", "-p", "#{os_pid}"])
    String.trim(state) != "" and not String.contains?(state, "Z")
  end

  def eventually(check, tries \\ 1500) do
    with failed when failed in [nil, false] <- check.() do
      assert tries > 0, "the condition never held"
      Process.sleep(20)
      eventually(check, tries - 1)
    end
  end

  def python, do: File.read!(Application.app_dir(:tokenizers, "priv/interpreter"))

  def run_python(code, args) do
    bundles = Path.wildcard(Application.app_dir(:tokenizers, "priv/python3.*"))
    System.cmd(python(), ["-c", code | args], env: [{"PYTHONPATH", Enum.join(bundles, ":")}])
  end

  def write!(folder, name, content) do
    path = Path.join(folder, name)
    File.write!(path, content)
    path
  end

  @doc "A stand-in for the interpreter: a shell script."
  def script!(folder, body) do
    path = write!(folder, "python", "#!/bin/sh\n" <> body)
    File.chmod!(path, 0o755)
    path
  end

  def put_env(variables) do
    before = for {name, _} <- variables, do: {name, System.get_env(name)}

    set = fn {name, value} ->
      if value, do: System.put_env(name, value), else: System.delete_env(name)
    end

    Enum.each(variables, set)
    ExUnit.Callbacks.on_exit(fn -> Enum.each(before, set) end)
  end
end
