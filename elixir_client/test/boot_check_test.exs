defmodule Pytok.BootCheckTest do
  # Each case boots the app in a VM of its own.
  use ExUnit.Case, async: true

  import Pytok.Helpers

  @moduletag :tmp_dir

  defp boot(config) do
    code = """
    Application.put_all_env(tokenizers: #{inspect(config)})
    IO.puts("booted: \#{match?({:ok, _}, Application.ensure_all_started(:tokenizers))}")
    """

    args = ["-pa", Application.app_dir(:tokenizers, "ebin"), "-e", code]
    {output, 0} = System.cmd("elixir", args, stderr_to_stdout: true)
    output
  end

  test "a worker that encodes lets the app start, with or without the default pool" do
    for pool <- [[size: 1, timeout: 1], false],
        do: assert(boot(check_at_boot: true, pool: pool) =~ "booted: true")
  end

  test "a missing Python stops the app only if the check is on" do
    assert boot(python: "/nonexistent") =~ "booted: true"

    for pool <- [[], false] do
      output = boot(python: "/nonexistent", check_at_boot: true, pool: pool)
      assert output =~ "booted: false" and output =~ "/nonexistent was not found"
      refute output =~ ~r/\bmix /
    end
  end

  test "a worker that shakes hands and then fails to load stops the app", %{tmp_dir: folder} do
    broken = """
    import runpy, sys
    sys.modules["pytok_port.formats.tokenizer_json"] = None
    sys.argv = sys.argv[2:]
    runpy.run_path(sys.argv[0], run_name="__main__")
    """

    python = script!(folder, ~s(exec '#{python()}' '#{write!(folder, "broken.py", broken)}' "$@"))
    output = boot(python: python, check_at_boot: true)
    assert output =~ "booted: false"
    assert output =~ ~r/check_at_boot failed: .*installation is broken.*tokenizer_json/
  end
end
