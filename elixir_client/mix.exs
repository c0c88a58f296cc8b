defmodule Tokenizers.MixProject do
  use Mix.Project

  def project do
    [
      app: :tokenizers,
      # The version of the hex package whose interface this is, so that requirements on it hold.
      version: "0.5.1",
      elixir: "~> 1.14",
      description: "Hugging Face's exact tokens, from a supervised Python port",
      package: [licenses: ["Apache-2.0"]],
      compilers: Mix.compilers() ++ [:pytok_python],
      elixirc_paths: if(Mix.env() == :test, do: ["lib", "test/support"], else: ["lib"]),
      deps: []
    ]
  end

  def application do
    [
      mod: {Pytok.Application, []},
      extra_applications: [:logger, :crypto, :public_key, :ssl]
    ]
  end
end
