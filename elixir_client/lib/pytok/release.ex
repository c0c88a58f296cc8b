defmodule Pytok.Release do
  @moduledoc """
  A step for `mix release`, after which the release runs where there is no Python.

      releases: [my_app: [steps: [:assemble, &Pytok.Release.embed_python/1]]]

  docs/deployment.md has the lines for a Dockerfile.
  """

  alias Mix.Tasks.Compile.PytokPython

  @doc """
  Copies Python into an assembled release. It goes after `:assemble`, and before any `:tar`.

  The copy has the interpreter that compiled the app, the part of its standard library that a worker
  uses, and every shared library but libc's. Workers use it in place of the interpreter in
  `config :tokenizers, python: PATH`. The target needs the same architecture, and a libc that is no
  older.

  It starts the copy to check it. `mix release` fails with the reason if the copy doesn't run, if
  it uses a file outside the release, or if this system is not Linux.
  """
  @spec embed_python(Mix.Release.t()) :: Mix.Release.t()
  def embed_python(%{applications: applications} = release) do
    check_order(release)
    app = applications[:tokenizers] || fail("the release doesn't include the app :tokenizers")
    priv = Path.join([release.path, "lib", "tokenizers-#{app[:vsn]}", "priv"])

    with {:ok, python} <- File.read(Path.join(priv, "interpreter")),
         true <- File.exists?(python) do
      PytokPython.run_script(python, "embed.py", [priv]) || fail("see the message above")
      release
    else
      _ -> fail("the Python that compiled the app is gone. #{Pytok.Pool.Remedy.rebuild()}")
    end
  end

  # `release.steps` has the steps that are still to run.
  defp check_order(release) do
    options = Mix.Project.config()[:releases][release.name] || []
    all_steps = if(is_function(options), do: options.(), else: options)[:steps] || []

    cond do
      :assemble in release.steps -> fail("the step must come after :assemble")
      :tar in (all_steps -- release.steps) -> fail("the step must come before :tar")
      true -> :ok
    end
  end

  @spec fail(String.t()) :: no_return()
  defp fail(reason), do: Mix.raise("could not embed Python in the release: #{reason}")
end
