defmodule Pytok.Load.Tiktoken do
  @moduledoc false
  # OpenAI's named encodings: which models use them, and where they are published.

  alias Pytok.Call.Result
  alias Pytok.Load.Hub.Source

  @encodings ~w(cl100k_base o200k_base o200k_harmony r50k_base gpt2 p50k_base p50k_edit)
  @shared_files %{
    "o200k_harmony" => "o200k_base",
    "gpt2" => "r50k_base",
    "p50k_edit" => "p50k_base"
  }

  # Families of model names, as patterns. The first that matches counts.
  @families [
    {"o200k_harmony", "gpt-oss-.*"},
    {"o200k_base", "(o1|o3|o4-mini|gpt-5|gpt-4\\.[15]|(chat)?gpt-4o)([-.].*)?|ft:gpt-4o.*"},
    {"cl100k_base", "(gpt-4|gpt-3\\.?5)(-.*)?|ft:(gpt-4|gpt-3\\.5-turbo).*"},
    {"cl100k_base", "(ft:)?(davinci|babbage)-002(:.*)?|text-embedding-(ada-002|3-small|3-large)"},
    {"p50k_edit", "(text|code)-davinci-edit-001"},
    {"p50k_base", "text-davinci-00[23]|code-(davinci|cushman)-00[12]|(davinci|cushman)-codex"},
    {"r50k_base",
     "((text|code)-(similarity-|search-)?)?(davinci|curie|babbage|ada)((-doc|-code)?-001)?"},
    {"gpt2", "gpt-2"}
  ]

  @spec encodings() :: [String.t()]
  def encodings, do: @encodings

  @doc "The encoding that a model, repository or file is named after."
  @spec infer(String.t()) :: String.t() | nil
  def infer(name) do
    stem = Path.basename(name, ".tiktoken")

    Enum.find(@encodings, &String.ends_with?(stem, &1)) ||
      Enum.find_value(@families, fn {encoding, pattern} ->
        if Regex.match?(Regex.compile!("\\A(#{pattern})\\z"), stem), do: encoding
      end)
  end

  @spec settle(term(), [String.t()]) :: Result.t(String.t())
  def settle(given, names) do
    choices = "set :tiktoken_encoding to one of #{Enum.join(@encodings, ", ")}"

    case given || Enum.find_value(names, &infer/1) do
      known when known in @encodings -> {:ok, known}
      nil -> Result.invalid("could not infer a tiktoken encoding; #{choices}")
      other -> Result.invalid("unsupported tiktoken encoding #{inspect(other)}; #{choices}")
    end
  end

  @spec source(String.t()) :: Source.t()
  def source(encoding) do
    url = "/encodings/#{Map.get(@shared_files, encoding, encoding)}.tiktoken"
    %Source{base_url: "https://openaipublic.blob.core.windows.net", url: url}
  end
end
