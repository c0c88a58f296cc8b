defmodule Pytok.Pool.MissingParts do
  @moduledoc false
  # Gets Python the parts of a tokenizer that it lacks, and holds the requests that wait for them.
  #
  # Python answers such a request with `missing` and the parts' digests. Each part is uploaded in a
  # `put` frame, and the request is sent again. The request's `parts` field says where they are:
  #
  # | `parts`     | The parts are                  | The request                                    |
  # |-------------|--------------------------------|------------------------------------------------|
  # | a map       | in the request                 | is sent again at once, behind the uploads      |
  # | `:withheld` | with a caller on this node     | is `fetching` until that caller sends them all |
  # | `nil`       | with a caller on another node  | is `parked` until one caller sends those asked |
  #
  # Parts can be many megabytes, so only the caller of the first parked request is asked for them.
  # Its answer releases all the parked requests. One that needs other parts then misses again.

  alias Pytok.Call.Msgpack
  alias Pytok.Definition.Parts
  alias Pytok.Request

  # A request that still misses parts after this many tries to supply them is refused.
  @most_misses 4
  @ask_again_after 2000
  # A low estimate of how fast Python builds a tokenizer from its parts.
  @built_bytes_per_ms 1000

  # `parked` is newest first, so the caller of its last request is the one that was asked, at
  # `asked_at`. `fetching` is keyed by `reply_to`. `uploads` has each part that Python has yet to
  # acknowledge, by the id of its `put`. `built_by` is when Python should have built them all.
  defstruct parked: [], asked_at: nil, fetching: %{}, uploads: %{}, built_by: nil

  @opaque t :: %__MODULE__{}
  @typedoc "Requests that can be sent again. The last of the list is to go first."
  @type released :: [Request.t()]

  @spec new() :: t()
  def new, do: %__MODULE__{}

  @doc "The requests that are parked or fetching."
  @spec requests(t()) :: [Request.t()]
  def requests(missing), do: missing.parked ++ Map.values(missing.fetching)

  @doc "Whether Python may still be building a tokenizer from parts that it was sent."
  @spec building?(t(), integer()) :: boolean()
  def building?(missing, now), do: now < (missing.built_by || now)

  @doc "Decides what becomes of a request for which Python lacks the parts with these digests."
  @spec resolve(t(), Request.t(), [binary()], integer()) ::
          {:fail, Request.reply()} | {:resend, Request.t(), [Parts.part()]} | {:held, t()}
  def resolve(missing, request, digests, now) do
    cond do
      error = Enum.find_value(digests, &request.failed_parts[&1]) ->
        {:fail, {:error, error}}

      request.misses == @most_misses ->
        {:fail, {:refused, {:invalid, "the tokenizer's parts are damaged"}}}

      true ->
        being_uploaded = for {_id, {digest, _packed}} <- missing.uploads, do: digest
        obtain(missing, request, digests -- being_uploaded, now)
    end
  end

  defp obtain(_missing, request, [], _now), do: {:resend, request, []}

  defp obtain(missing, %{parts: :withheld} = request, _digests, _now) do
    Request.reply(request, :send_parts)
    {:held, %{missing | fetching: Map.put(missing.fetching, request.reply_to, request)}}
  end

  defp obtain(%{parked: []} = missing, %{parts: nil} = request, digests, now) do
    Request.reply(request, {:need, digests, self()})
    {:held, %{missing | parked: [count_miss(request)], asked_at: now}}
  end

  defp obtain(missing, %{parts: nil} = request, _digests, _now),
    do: {:held, %{missing | parked: [request | missing.parked]}}

  defp obtain(_missing, request, digests, _now),
    do: {:resend, count_miss(request), Request.parts(request, digests)}

  defp count_miss(request), do: %{request | misses: request.misses + 1}

  @doc "The `put` frame for a part, which counts as being uploaded until `acknowledge/2`."
  @spec upload(t(), pos_integer(), Parts.part(), integer()) :: {iodata(), t()}
  def upload(missing, id, {_digest, packed} = part, now) do
    built_by = max(missing.built_by || now, now + div(byte_size(packed), @built_bytes_per_ms))

    {Msgpack.encode([id, "put", [{:bin, packed}]]),
     %{missing | uploads: Map.put(missing.uploads, id, part), built_by: built_by}}
  end

  @doc "Takes out the part that Python's answer with this id is for."
  @spec acknowledge(t(), term()) :: {:ok, Parts.part(), t()} | :error
  def acknowledge(missing, id) do
    with {:ok, part} <- Map.fetch(missing.uploads, id),
         do: {:ok, part, %{missing | uploads: Map.delete(missing.uploads, id)}}
  end

  @doc """
  Notes Python's error for a part in the request, if the request's caller is a source of that part.

  The request fails with that error when it next misses the part. Other requests are left as they
  are, as their callers may have an undamaged part with the same digest.
  """
  @spec note_failure(Request.t(), Parts.part(), binary()) :: Request.t()
  def note_failure(request, {digest, _packed} = part, error) do
    if source_of?(request, part),
      do: %{request | failed_parts: Map.put(request.failed_parts, digest, error)},
      else: request
  end

  # A request from another node carries no parts. If `misses > 0`, the worker asked this request's
  # caller for them, so that caller counts as the part's sender.
  defp source_of?(%{parts: nil} = request, _part), do: request.misses > 0
  defp source_of?(request, {digest, _packed} = part), do: part in Request.parts(request, [digest])

  @doc "Gives a fetching request its parts and releases it, unless it was dropped meanwhile."
  @spec attach(t(), reference(), Parts.t()) :: {released(), t()}
  def attach(missing, reply_to, parts) do
    case Map.pop(missing.fetching, reply_to) do
      {nil, _fetching} -> {[], missing}
      {request, fetching} -> {[%{request | parts: parts}], %{missing | fetching: fetching}}
    end
  end

  @doc "Releases the parked requests."
  @spec unpark(t()) :: {released(), t()}
  def unpark(missing), do: {missing.parked, %{missing | parked: [], asked_at: nil}}

  @doc "Releases the parked requests if the caller that was asked for parts is late with them."
  @spec unpark_if_late(t(), integer()) :: {released(), t()}
  def unpark_if_late(%{asked_at: asked_at} = missing, now) do
    if asked_at && now - asked_at > @ask_again_after do
      # The late caller's request is sent last, so that another misses first and is asked next.
      {others, late} = Enum.split(missing.parked, -1)
      unpark(%{missing | parked: late ++ others})
    else
      {[], missing}
    end
  end

  @doc """
  Takes out the requests that nobody waits for.

  If the caller that was asked for parts is among them, the other parked requests are released.
  They will miss again, and then one of their callers is asked.
  """
  @spec drop_abandoned(t(), integer()) :: {dropped :: [Request.t()], released(), t()}
  def drop_abandoned(missing, now) do
    abandoned? = &Request.abandoned?(&1, now)
    {from_parked, parked} = Enum.split_with(missing.parked, abandoned?)
    from_fetching = missing.fetching |> Map.values() |> Enum.filter(abandoned?)
    fetching = Map.drop(missing.fetching, Enum.map(from_fetching, & &1.reply_to))
    rest = %{missing | parked: parked, fetching: fetching}

    {released, rest} =
      if List.last(missing.parked) == List.last(parked), do: {[], rest}, else: unpark(rest)

    {from_parked ++ from_fetching, released, rest}
  end
end
