defmodule Pytok.Load.Hub.Snapshot do
  @moduledoc false
  # Loads a model's files as one copy, which is cached or downloaded.

  alias Pytok.Call.{Client, Result}
  alias Pytok.Load.{Deadline, Folder, Policy}
  alias Pytok.Load.Hub.{Download, Home, Record, Repo, Source, Status, Transfer}

  # The listing gets half of the time left, and at most this. If it fails, the rest of the time goes
  # to asking for the files by name.
  @listing_ms 20_000
  # Version 0.2 didn't always read these files, so even a complete copy from it may lack them.
  @later_files ~w(config.json generation_config.json)

  @spec load(String.t(), map(), Deadline.t() | nil) :: Result.t(Tokenizers.Tokenizer.t())
  def load(name, options, deadline) do
    repo = %Repo{
      repo: name,
      subfolder: String.trim(options.subfolder || "", "/"),
      options: options
    }

    Policy.load(
      Path.join(name, repo.subfolder),
      fn ->
        load_cached(Record.read(repo, options.revision), deadline) ||
          load_cached(shared(repo, deadline), deadline)
      end,
      &refresh(%{repo | transfer: Transfer.new(options, deadline, &1 != nil)}, &1, deadline),
      use_cache: options.use_cache,
      pinned: fn _copy -> Source.commit?(options.revision) end
    )
  end

  defp read(%{options: options} = repo, deadline) do
    name = Path.join(repo.repo, repo.subfolder)
    folder = %Folder{name: name, reader: Repo, place: repo, only: options.filename}
    {result, %{place: repo} = folder} = Folder.load(folder, options, deadline)
    # A file that came without a commit and doesn't load may be a proxy's page: a network error.
    result = if repo.doubted, do: Status.blame_network(result), else: result
    {Result.map(result, &%{value: &1, unknown: repo.unknown, folder: folder}), repo.unknown}
  end

  defp load_cached(nil, _deadline), do: nil

  defp load_cached(repo, deadline) do
    case read(repo, deadline) do
      {{:ok, copy}, unknown} ->
        if unknown == [] and Source.commit?(repo.options.revision), do: keep_shared(copy)
        {:ok, copy}

      {error, unknown} ->
        if (repo.options.filename || "tokenizer.json") not in unknown, do: error
    end
  end

  # The repo at the commit that Hugging Face's own tools have cached, or `nil`. Their cache counts
  # only if it has tokenizer_config.json or marks it as absent, as it may else hold a lone
  # tokenizer.json, without the model's config.
  defp shared(repo, deadline) do
    repo = %{repo | commit: Home.commit(Repo.source(repo, ""))}
    sign = Repo.source(repo, repo.options.filename || "tokenizer_config.json")

    if Home.missing?(sign) or Enum.any?(Home.last_known(sign), &File.exists?/1) do
      listing = Home.listing(sign)

      case listing && parse_listing(repo, listing, deadline) do
        {:ok, listed} -> listed
        _ -> repo
      end
    end
  end

  defp refresh(repo, %{unknown: []} = copy, deadline) do
    case current?(repo, copy) do
      {:ok, true} -> {:ok, tap(copy, &keep_shared/1)}
      {:ok, false} -> download(repo, copy, deadline)
      error -> error
    end
  end

  defp refresh(repo, incomplete_or_none, deadline),
    do: download(repo, incomplete_or_none, deadline)

  defp download(repo, copy, deadline) do
    with {:ok, repo, no_listing} <- list(repo, copy && copy.folder.place, deadline),
         {:ok, repo} <- resume(repo, copy) do
      {result, unknown} = read(repo, deadline)

      cond do
        match?({:ok, _}, result) -> tap(result, fn {:ok, new} -> Record.write(new.folder) end)
        copy && partial?(copy.folder.place, repo) -> {:final, result}
        # Only the listing could have named the tokenizer, such as a GGUF file.
        "*" in unknown and not_found?(result) and not not_found?(no_listing) -> no_listing
        true -> result
      end
    end
  end

  # The `:cache_dir` gets every current file, as it may be shipped to a machine with no network.
  defp keep_shared(%{folder: folder}), do: if(folder.place.files == %{}, do: Record.write(folder))

  defp not_found?(error), do: match?({:error, {_, _, :not_found, _}}, Result.detailed(error))

  # Asks the Hub for its listing, unless `:filename` names the one file to load. The result's third
  # item is the listing's error, if the load goes on without one.
  defp list(%{options: %{filename: nil}, transfer: transfer} = repo, known, deadline) do
    left_ms = min(Client.time_left(transfer.deadline), 2 * @listing_ms)
    transfer = %{transfer | deadline: Client.deadline(div(left_ms, 2))}
    source = Source.listing(repo.repo, repo.options.revision)

    with {:ok, response} <- Transfer.request(transfer, source, :get, retries: 2),
         {:ok, listed} <- parse_listing(repo, response.body, deadline) do
      {:ok, listed, nil}
    else
      {:error, reason} = error when elem(reason, 0) == :no_revision ->
        error

      # A copy that is made without a listing must not replace one that had it.
      error ->
        if Repo.listed?(known), do: Download.undelivered(error, source), else: {:ok, repo, error}
    end
  end

  defp list(repo, _known, _deadline), do: {:ok, repo, nil}

  defp parse_listing(repo, body, deadline) do
    timeout = deadline && Client.time_left(deadline)

    case Client.call(repo.options.pool, :repo_listing, [{:bin, body}], timeout: timeout) do
      {:ok, [nil, nil]} -> {:error, {:not_found, "the answer for #{repo.repo} is no listing"}}
      {:ok, [commit, paths]} -> {:ok, %{repo | commit: commit, paths: paths}}
      error -> error
    end
  end

  # Keeps the checked files of an incomplete copy, if its commit is still the revision's.
  defp resume(repo, %{unknown: [_ | _], folder: %{place: known}} = copy) do
    with {:ok, same?} <-
           if(repo.commit, do: {:ok, repo.commit == known.commit}, else: current?(repo, copy)) do
      if same? and known.checked?,
        do: {:ok, %{repo | commit: known.commit, files: known.files, etags: known.etags}},
        else: {:ok, repo}
    end
  end

  defp resume(repo, _whole_or_none), do: {:ok, repo}

  # Whether the Hub lists a file that the copy lacks.
  defp partial?(known, repo) do
    needed = if Repo.listed?(known), do: known.unknown -- @later_files, else: known.unknown

    Enum.any?(needed -- ["*"], fn name ->
      path = Repo.source(repo, name).path
      Enum.any?(repo.paths || [], &(path in [&1, Path.dirname(&1) <> "/*"]))
    end)
  end

  # Whether the cached copy is current. One HEAD tells the revision's commit. If a mirror names no
  # commit, each file's etag is compared.
  defp current?(repo, %{folder: %{place: known, files: files}}) do
    Enum.reduce_while(for({path, {_, _}} <- files, do: path), {:ok, false}, fn path, _ ->
      case Download.describe(repo.transfer, Repo.source(repo, path), true) do
        {:ok, %{commit: nil, etag: etag}} when etag != nil ->
          if etag == known.etags[path], do: {:cont, {:ok, true}}, else: {:halt, {:ok, false}}

        {:ok, described} ->
          {:halt, {:ok, described[:commit] != nil and described.commit == known.commit}}

        {:error, {:no_file, _message}} ->
          {:halt, {:ok, false}}

        error ->
          {:halt, error}
      end
    end)
  end
end
