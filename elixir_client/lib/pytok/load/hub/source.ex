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
    source = at(String.split(repo, "/") ++ ["resolve", revision | names], repo, revision)
    %{source | path: Enum.join(names, "/")}
  end

  @doc "Where the Hub names a revision's commit and lists its files."
  @spec listing(String.t(), String.t()) :: t()
  def listing(repo, revision),
    do: at(["api", "models" | String.split(repo, "/")] ++ ["revision", revision], repo, revision)

  defp at(segments, repo, revision) do
    %__MODULE__{
      base_url: String.trim_trailing(Env.get("HF_ENDPOINT") || "https://huggingface.co", "/"),
      url: Enum.map_join(segments, &("/" <> URI.encode(&1, fn c -> URI.char_unreserved?(c) end))),
      repo: repo,
      revision: revision
    }
  end

  @doc "Whether the file never changes, as it is OpenAI's or its revision is a commit hash."
  @spec pinned?(t()) :: boolean()
  def pinned?(source), do: source.repo == nil or commit?(source.revision)

  @spec bare_etag(String.t()) :: String.t()
  def bare_etag(etag), do: etag |> String.trim_leading("W/") |> String.trim(~s("))

  @spec commit?(String.t() | nil) :: boolean()
  def commit?(revision), do: (revision || "") =~ ~r/\A[0-9a-f]{40}\z/
end
