defmodule Pytok.Call.WorkerError do
  @moduledoc false
  # Reads the payload of a worker's error: `[cause, message, [kind, details]]`.
  #
  # A worker of an earlier release sends no third element, and one of a later release may send names
  # that are unknown here. Only the names below become atoms.

  require Logger

  alias Pytok.Call.{Msgpack, Result}

  by_name = &Map.new(&1, fn atom -> {Atom.to_string(atom), atom} end)

  @causes %{
    "invalid" => :invalid,
    "limit" => :limit,
    "vocabulary" => :vocabulary,
    "file" => {:file, :unreadable},
    "protocol" => :invalid
  }
  @kinds by_name.(~w(invalid_input special_token too_long limit template lost not_found network
                     unavailable timeout overloaded)a)
  @keys by_name.(~w(index sequence word tokens max_tokens token position line column lost source
                    templates limit value max path field)a)
  @atom_values %{
    lost: by_name.(~w(message part call result tools documents image)a),
    source: by_name.(~w(tools documents variables)a),
    limit: by_name.(~w(max_text_bytes max_file_bytes max_result_bytes max_json_depth
                       max_padded_length max_token_id max_render_ms max_render_bytes
                       max_worker_bytes cache_bytes preloads)a)
  }

  @spec read(binary()) :: Result.error()
  def read(payload) do
    case Msgpack.decode!(payload) do
      # A frame that can't be read is the one protocol error that its caller's input may cause.
      ["protocol", message | more] when more == [] or hd(hd(more)) != "invalid_input" ->
        {:error, {:invalid, message, :unsupported, %{}}}

      [cause, message, [kind, details] | _]
      when is_map_key(@causes, cause) and is_map_key(@kinds, kind) ->
        {:error, {@causes[cause], message, @kinds[kind], read_details(details)}}

      [cause, message | _] when is_map_key(@causes, cause) ->
        {:error, {@causes[cause], message}}

      [_internal, traceback | _] ->
        Logger.error("a Python worker failed: " <> traceback)
        {:error, {:internal, "internal error: " <> hd(String.split(traceback, "\n"))}}
    end
  end

  defp read_details(details) do
    for {name, value} <- details,
        key = @keys[name],
        into: %{},
        do: {key, @atom_values[key][value] || value}
  end

  @doc "The cause as the protocol names it."
  @spec cause(binary()) :: String.t()
  def cause(payload), do: hd(Msgpack.decode!(payload))

  @doc "The payload as `[cause, message]`, which a caller of an earlier release insists on."
  @spec brief(binary()) :: binary()
  def brief(payload), do: payload |> Msgpack.decode!() |> Enum.take(2) |> Msgpack.pack()
end
