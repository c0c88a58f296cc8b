defmodule Pytok.Load.Hub.Source do
  @moduledoc false
  # Where a file is published. A file that is not on the Hub has no `repo`, `revision` or `path`.

  alias Pytok.Load.Env

  @enforce_keys [:base_url, :url]
  defstruct [:base_url, :url, :repo, :revision, :path]

  @type t :: %__MODULE__{}

  @spec on_hub(String.t(), String.t(), String.t()) :: t()
  def on_hub(repo, revision, path) do
    names = String.split(path, "/", trim: true)
    segments = String.split(repo, "/") ++ ["resolve", revision | names]

    %__MODULE__{
      base_url: String.trim_trailing(Env.get("HF_ENDPOINT") || "https://huggingface.co", "/"),
      url: Enum.map_join(segments, &("/" <> URI.encode(&1, fn c -> URI.char_unreserved?(c) end))),
      repo: repo,
      revision: revision,
      path: Enum.join(names, "/")
    }
  end

  @doc "Whether the revision is a commit hash, at which a file never changes."
  @spec pinned?(t()) :: boolean()
  def pinned?(source), do: (source.revision || "") =~ ~r/\A[0-9a-f]{40}\z/
end
