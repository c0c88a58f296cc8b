defmodule Tokenizers.MixProject do
  use Mix.Project

  # `make package` puts the Python side and the guides beside this file. A clone has them above it.
  @packaged File.dir?(Path.join(__DIR__, "python"))

  # The pages in `docs`, grouped and ordered as in the README's table.
  @manual [
    Start: ~w(tour.livemd migrating.md),
    Guides: ~w(loading.md encoding.md streams.md chat.md replies.md chunking.md training.md
               bumblebee.md python.md cli.md),
    Production: ~w(deployment.md operations.md hub.md limits.md performance.md),
    Reference: ~w(options.md errors.md formats.md compatibility.md platforms.md protocol.md
                  benchmarks.md),
    Contributing: ~w(architecture.md)
  ]

  def project do
    [
      app: :tokenizers,
      name: "Pytok",
      # From git this has the version of the hex package whose interface it is, so that
      # requirements on that hold. The package needs a version for each of our releases.
      version: if(@packaged, do: own_version(), else: "0.5.1"),
      elixir: "~> 1.14",
      description: "Hugging Face's exact tokens, from a supervised Python port",
      package: package(),
      docs: &docs/0,
      compilers: Mix.compilers() ++ [:pytok_python],
      elixirc_paths: if(Mix.env() == :test, do: ["lib", "test/support"], else: ["lib"]),
      # The docs' examples derive a protocol as they run.
      consolidate_protocols: Mix.env() != :test,
      aliases: [test: [&keep_tables_in_build/1, "test"]],
      deps: deps(Mix.env())
    ]
  end

  # The default pool starts before test_helper.exs runs, and tests must leave the home folder alone.
  defp keep_tables_in_build(_args),
    do: System.put_env("PYTOK_CACHE_DIR", Path.join(Mix.Project.build_path(), "cache"))

  def application do
    [
      mod: {Pytok.Application, []},
      extra_applications: [:logger, :crypto, :public_key, :ssl]
    ]
  end

  # With `only: :docs`, a `mix deps.get` in any environment would ask for Hex.
  defp deps(:docs), do: [{:ex_doc, "~> 0.38", only: :docs, runtime: false}]
  defp deps(_env), do: []

  defp package do
    [
      name: "pytok",
      licenses: ["Apache-2.0"],
      links: %{},
      files: ~w(lib python docs mix.exs README.md LICENSE)
    ]
  end

  defp own_version do
    source = File.read!(Path.join(__DIR__, "python/pytok_port/_version.py"))
    [_, version] = Regex.run(~r/__version__ = "(.+)"/, source)
    version
  end

  defp docs do
    root = if @packaged, do: __DIR__, else: Path.dirname(__DIR__)
    in_root = &Path.join(root, &1)
    groups = for {group, pages} <- @manual, do: {group, Enum.map(pages, &in_root.("docs/#{&1}"))}

    [
      main: "readme",
      formatters: ["html"],
      extras:
        [in_root.("README.md")] ++ Enum.concat(Keyword.values(groups)) ++ [in_root.("LICENSE")],
      groups_for_extras: groups,
      assets: %{in_root.("docs") => "."},
      groups_for_modules: [
        Pytok: [Pytok, Pytok.Pool, Pytok.Release, Pytok.Error],
        Chats: ~r/^Pytok\.Chat\b/,
        "The tokenizers interface": ~r/^Tokenizers\b/,
        "The iree_tokenizers interface": ~r/^IREE\./,
        "Classic tokenizers": [Pytok.BpeOptions, Pytok.Gpt2Vocab, Pytok.NaiveTokenizer]
      ]
    ]
  end
end
