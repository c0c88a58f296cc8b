defmodule Pytok.Load.AnySource do
  @moduledoc false
  # `Pytok.load/2`: tells what a source is, and hands it to the loader for that.

  alias Pytok.Call.{Result, Telemetry}
  alias Pytok.Definition.Value
  alias Pytok.Load.{Disk, Folder, Loader, Name, Tiktoken}
  alias Pytok.Load.Hub.Snapshot

  @spec load(String.t(), map()) :: Result.t(Tokenizers.Tokenizer.t())
  def load(source, options) do
    deadline = Loader.deadline(options)

    with {:ok, options} <- Loader.check(options),
         {:ok, tokenizer} <- load(kind(source, options), source, options, deadline) do
      plain = tokenizer |> Value.put_setting(:truncation, nil) |> Value.put_setting(:padding, nil)
      Value.add_tokens(plain, options.additional_special_tokens, true, deadline)
    end
  end

  defp kind(source, options) do
    cond do
      match?({:ok, _}, File.lstat(source)) -> :path
      # With `:filename`, a name such as "me/model.gguf" is a repository despite its extension.
      options.filename && Name.kind(Path.rootname(source)) != :path -> :hub
      true -> Name.kind(source)
    end
  end

  defp load(:path, source, options, deadline) do
    inside = if File.dir?(source), do: [options.subfolder, options.filename], else: []
    folder = [source | inside] |> Enum.filter(& &1) |> Path.join() |> Disk.open(options.pool)

    span(if(folder.only, do: :file, else: :folder), options, fn ->
      folder |> Folder.load(options, deadline) |> elem(0)
    end)
  end

  defp load(:openai, name, options, _deadline) do
    options = %{options | format: :tiktoken}
    options = %{options | tiktoken_encoding: options.tiktoken_encoding || Tiktoken.infer(name)}
    Loader.from_pretrained(name, options, [""])
  end

  defp load(:hub, repo, %{format: :tekken, filename: nil} = options, deadline),
    do: load(:hub, repo, %{options | filename: "tekken.json"}, deadline)

  defp load(:hub, repo, %{format: format, filename: nil} = options, _deadline)
       when format in [:tiktoken, :sentencepiece_model],
       do: repo |> Loader.from_pretrained(options, [""]) |> name_both(repo)

  defp load(:hub, repo, options, deadline),
    do: span(:hub, options, fn -> repo |> Snapshot.load(options, deadline) |> name_both(repo) end)

  # The source may be a mistyped path, so a repository that is not found is reported as neither.
  defp name_both({:error, reason} = error, repo) when elem(reason, 0) != :limit do
    {:error, {cause, message, kind, details}} = Result.detailed(error)
    hint = if kind == :not_found, do: " (nor is #{repo} a file or folder here)", else: ""
    {:error, {cause, message <> hint, kind, Map.put(details, :repo, repo)}}
  end

  defp name_both(result, _repo), do: result

  defp span(source, options, fun),
    do: Telemetry.span(:load, %{source: source, pool: options.pool}, fun)
end
