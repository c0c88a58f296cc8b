defmodule Pytok.Pool.ReleaseGroup do
  @moduledoc false
  # The routers that run the same release as this node, and so know all its operations and options.
  #
  # They are a `:pg` group whose name has the version. Releases up to 0.2 join no such group.

  alias Pytok.Pool.Directory

  # A Mix package has the Python side in `python`, and a clone has it above the client.
  paths = Enum.map(~w(python ..), &Path.expand("../../../#{&1}/pytok_port/_version.py", __DIR__))
  path = Enum.find(paths, &File.exists?/1)
  if path, do: @external_resource(path)

  # Without the Python side, Mix goes on to a compiler that explains what is missing.
  @version path && List.last(Regex.run(~r/__version__ = "(.+)"/, File.read!(path)))

  @spec name(atom()) :: term()
  def name(pool), do: {pool, @version}

  @spec routers(atom()) :: [pid()]
  def routers(pool), do: pool |> name() |> Directory.routers()
end
