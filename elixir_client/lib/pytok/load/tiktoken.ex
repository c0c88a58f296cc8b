defmodule Pytok.Load.Tiktoken do
  @moduledoc false
  # The options for tiktoken files, and OpenAI's encodings: their models, and where they are.

  alias Pytok.Call.Result
  alias Pytok.Load.Env
  alias Pytok.Load.Hub.Source

  @openai_encodings ~w(cl100k_base o200k_base o200k_harmony r50k_base gpt2 p50k_base p50k_edit)
  @encodings @openai_encodings ++ ~w(llama3 llama4 qwen whisper whisper_v3)
  @shared_files %{
    "o200k_harmony" => "o200k_base",
    "gpt2" => "r50k_base",
    "p50k_edit" => "p50k_base"
  }

  # Families of model names, as patterns. The first that matches counts.
  @families [
    {"o200k_harmony", "gpt-oss-.*"},
    {"o200k_base", "(o1|o3|o4-mini|gpt-5|gpt-4\\.[15]|(chat)?gpt-4o)([-.].*)?"},
    {"cl100k_base", "(gpt-4|gpt-3\\.?5)(-.*)?"},
    {"cl100k_base", "(davinci|babbage)-002|text-embedding-(ada-002|3-small|3-large)"},
    {"p50k_edit", "(text|code)-davinci-edit-001"},
    {"p50k_base", "text-davinci-00[23]|code-(davinci|cushman)-00[12]|(davinci|cushman)-codex"},
    {"r50k_base",
     "((text|code)-(similarity-|search-)?)?(davinci|curie|babbage|ada)((-doc|-code)?-001)?"},
    {"gpt2", "gpt-2"}
  ]

  @spec encodings() :: [String.t()]
  def encodings, do: @encodings

  @spec openai_encodings() :: [String.t()]
  def openai_encodings, do: @openai_encodings

  @doc "OpenAI's encoding that a model, repository or file is named after."
  @spec infer(String.t()) :: String.t() | nil
  def infer(name) do
    name = name |> Path.basename() |> base_model()
    stem = Path.basename(name, ".tiktoken")

    Enum.find(@openai_encodings, &String.ends_with?(stem, &1)) ||
      Enum.find_value(@families, fn {encoding, pattern} ->
        if Regex.match?(Regex.compile!("\\A(#{pattern})\\z"), stem), do: encoding
      end)
  end

  # A fine-tuned model's name is "ft:BASE:ORGANISATION:SUFFIX:ID".
  defp base_model("ft:" <> rest), do: rest |> String.split(":") |> hd()
  defp base_model(name), do: name

  @doc "Refuses the options that are wrong for any file, before one is read or downloaded."
  @spec check(map()) :: :ok | Result.error()
  def check(%{tiktoken_encoding: encoding}) when encoding not in [nil | @encodings] do
    Result.invalid(
      "unsupported tiktoken encoding #{inspect(encoding)}; set :tiktoken_encoding to one of " <>
        "#{Enum.join(@encodings, ", ")}, or else set :tiktoken_pattern and :tiktoken_special_tokens"
    )
  end

  def check(%{tiktoken_special_tokens: tokens}) do
    if tokens == nil or (not is_struct(tokens) and Enum.all?(tokens, &special_token?/1)),
      do: :ok,
      else: Result.invalid("expected :tiktoken_special_tokens to map strings to token ids")
  end

  defp special_token?({token, token_id}),
    do: is_binary(token) and String.valid?(token) and token_id in 0..0xFFFFFFFF

  @doc "The last arguments of `load`. Unused ones are left out, for a cluster's older workers."
  @spec arguments(map()) :: list()
  def arguments(%{tiktoken_pattern: nil, tiktoken_special_tokens: nil} = options),
    do: [options.tiktoken_encoding]

  def arguments(options),
    do: [options.tiktoken_encoding, options.tiktoken_pattern, options.tiktoken_special_tokens]

  @spec source(String.t()) :: Source.t()
  def source(encoding) do
    url = "/encodings/#{Map.get(@shared_files, encoding, encoding)}.tiktoken"
    base_url = Env.get("PYTOK_OPENAI_ENDPOINT") || "https://openaipublic.blob.core.windows.net"
    %Source{base_url: String.trim_trailing(base_url, "/"), url: url}
  end
end
