defmodule Pytok.Load.Hub.Repo do
  @moduledoc false
  # Reads a model's files from one commit of a repository.
  #
  # The Hub's listing names the commit and its files, so an absent one costs no request. Some
  # mirrors have no listing. Then each file is tried, and the first answer's commit is kept to.

  @behaviour Pytok.Load.Folder

  alias Pytok.Call.{Client, Result}
  alias Pytok.Load.{Disk, Folder}
  alias Pytok.Load.HTTP.Response
  alias Pytok.Load.Hub.{Home, Source, Transfer}

  # Files with these endings are asked for whole, and others by ranges, as they may hold weights.
  @small ~w(.json .jinja .txt .model .tiktoken)
  # For a server that doesn't say how large a file is.
  @unknown_size 2 ** 62

  @doc "A folder that has made no request yet."
  @spec new(String.t(), map(), Transfer.t()) :: Folder.t()
  def new(repo, options, transfer) do
    place = %{
      repo: repo,
      revision: options.revision,
      subfolder: String.trim(options.subfolder || "", "/"),
      options: options,
      transfer: transfer,
      commit: nil,
      paths: nil,
      etags: %{}
    }

    name = Path.join(repo, place.subfolder)
    %Folder{name: name, reader: __MODULE__, place: place, only: options.filename}
  end

  @doc "Where a file is: at the commit if that is known, and else at the revision."
  @spec source(map(), String.t()) :: Source.t()
  def source(place, path),
    do: Source.on_hub(place.repo, place.commit || place.revision, "#{place.subfolder}/#{path}")

  @doc "Asks for the commit and its files, which one file alone doesn't need."
  @spec open(Folder.t()) :: Result.t(Folder.t())
  def open(%{only: nil, place: place} = folder) do
    case Transfer.get(place.transfer, Source.listing(place.repo, place.revision)) do
      {:ok, response} ->
        timeout = if place.transfer.strict?, do: Client.time_left(place.transfer.deadline)

        with {:ok, [commit, paths]} <-
               Client.call(place.options.pool, :repo_listing, [{:bin, response.body}],
                 timeout: timeout
               ),
             do: {:ok, %{folder | place: %{place | commit: commit, paths: paths}}}

      {:error, reason}
      when elem(reason, 0) in [:no_file, :missing, :not_found, :permission_denied, :invalid] ->
        {:ok, folder}

      error ->
        error
    end
  end

  def open(folder), do: {:ok, folder}

  @impl true
  def list(%{place: %{paths: nil}}, _subfolder), do: nil

  def list(%{place: place}, subfolder) do
    above = String.split("#{place.subfolder}/#{subfolder}", "/", trim: true)

    for path <- place.paths,
        {^above, [name | _]} <- [Enum.split(String.split(path, "/"), length(above))],
        uniq: true,
        do: name
  end

  @impl true
  def read(%{place: place} = folder, path, count) do
    source = source(place, path)

    with nil <- if(place.paths && source.path not in place.paths, do: {:ok, nil, place}),
         nil <- shared_copy(place, source, count),
         {:ok, file, headers} <- download(place.transfer, source, folder.files[path], count) do
      commit = place.commit || commit(headers)
      etags = Map.put(place.etags, path, Transfer.etag(headers))
      {:ok, file, %{place | commit: commit, etags: etags}}
    else
      {:error, {cause, _}} when cause in [:no_file, :missing] ->
        if folder.only || place.paths, do: absent(cause, place, source), else: {:ok, nil, place}

      copy_or_error ->
        copy_or_error
    end
  end

  defp absent(cause, %{repo: repo, revision: revision}, %{path: path}) do
    details = %{repo: repo, path: path, revision: revision}
    Result.error(cause, "#{repo} has no #{path} at #{revision}", details)
  end

  @spec commit(Enumerable.t()) :: String.t() | nil
  def commit(headers) do
    commit = Response.header(headers, "x-repo-commit")
    if Source.commit?(commit), do: commit
  end

  # The file as Hugging Face's own tools have saved it.
  defp shared_copy(%{options: %{use_cache: true}} = place, source, count) do
    Enum.find_value(Home.current(source, nil, place.commit), fn path ->
      case Disk.read(Disk.open(path, place.options.pool), "", count) do
        {:ok, {_data, _size} = file, _} -> {:ok, file, place}
        _ -> nil
      end
    end)
  end

  defp shared_copy(_place, _source, _count), do: nil

  defp download(transfer, source, known, count) do
    if known == nil and Path.extname(source.path) in @small do
      whole(transfer, source)
    else
      {start, _size} = known || {"", 0}

      with {:ok, response} <- Transfer.range(transfer, source, byte_size(start), count),
           {:ok, {data, size} = file} <- extend(start, response, count, source) do
        if Folder.gguf?(data) or byte_size(data) == size,
          do: {:ok, file, response.headers},
          else: whole(transfer, source)
      end
    end
  end

  defp whole(transfer, source) do
    with {:ok, %{body: body} = response} <- Transfer.get(transfer, source),
         :ok <- Transfer.check_size(transfer, byte_size(body), source.url),
         do: {:ok, {body, byte_size(body)}, response.headers}
  end

  defp extend(start, %{status: 206} = response, _count, source) do
    range = Response.header(response.headers, "content-range") || ""

    case Regex.run(~r/\Abytes #{byte_size(start)}-\d+\/(\d{1,18})\z/, range) do
      [_, size] when response.body != "" ->
        {:ok, {start <> response.body, String.to_integer(size)}}

      _ ->
        {:error, {:unreachable, "the answer for #{source.url} is not the range asked for"}}
    end
  end

  # This server ignores ranges, and has sent the file from its start.
  defp extend(_start, %{body: body}, count, _source) when byte_size(body) < count,
    do: {:ok, {body, byte_size(body)}}

  defp extend(_start, response, count, _source) do
    size = Response.count(response.headers, "content-length") || @unknown_size
    {:ok, {binary_part(response.body, 0, count), max(size, count)}}
  end
end
