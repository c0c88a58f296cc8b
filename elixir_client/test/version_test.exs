defmodule Pytok.VersionTest do
  use ExUnit.Case, async: true

  import Pytok.Helpers

  test "Elixir and Python report one version" do
    %{version: version} = Pytok.info()
    assert {:ok, _} = Version.parse(version)
    assert Pytok.Pool.ReleaseGroup.name(:pool) == {:pool, version}

    assert run_python("import pytok_port; print(pytok_port.__version__)", []) ==
             {version <> "\n", 0}
  end
end
