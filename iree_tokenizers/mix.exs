defmodule IREE.Tokenizers.MixProject do
  use Mix.Project

  # Mix can only swap a dependency for an app of the same name. This one has no code, as the
  # `IREE.Tokenizers` modules are in :tokenizers.
  def project do
    [
      app: :iree_tokenizers,
      # The version of the hex package whose interface this is, so that requirements on it hold.
      version: "0.8.8",
      elixir: "~> 1.14",
      deps: [{:tokenizers, path: "../elixir_client"}]
    ]
  end
end
