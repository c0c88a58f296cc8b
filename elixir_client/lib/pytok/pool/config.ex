defmodule Pytok.Pool.Config do
  @moduledoc false
  # A pool's options, as `Pytok.Pool` documents them.

  alias Pytok.Call.Result
  alias Pytok.Load.Env

  @mib 1024 * 1024

  @worker_flags [
    cache_bytes: {:positive, 512 * @mib},
    max_worker_bytes: {{:or, [:positive, {:in, [:infinity]}]}, :default},
    max_text_bytes: {:positive, 64 * @mib},
    max_file_bytes: {:positive, 256 * @mib},
    max_result_bytes: {:positive, 1024 * @mib},
    max_json_depth: {:positive, 64},
    max_padded_length: {:positive, 1_048_576},
    max_render_ms: {:positive, 2000},
    max_render_bytes: {:positive, @mib},
    max_token_id: {:positive, 2_097_151}
  ]

  @schema [
            name: {:atom, Pytok.Pool},
            size: {:positive, :default},
            timeout: {:timeout, 30_000},
            stuck_after: {{:or, [:positive, {:in, [:infinity]}]}, 60_000},
            start_timeout: {:positive, 30_000},
            max_waiting: {:positive, 10_000},
            python: {:string, nil},
            cache_dir: {{:or, [:string, {:in, [false]}]}, :default}
          ] ++ @worker_flags

  @type t :: %{atom() => term()}

  @spec new(keyword()) :: t()
  def new(options) do
    config = Pytok.Support.Options.read!(options, @schema)

    # A frame's length and a token's offsets are 32-bit numbers, and a frame may be twice a limit.
    for name <- [:max_text_bytes, :max_file_bytes], config[name] > 1024 * @mib do
      raise ArgumentError, "expected #{inspect(name)} to be at most 1 GiB, got: #{config[name]}"
    end

    config
    |> Map.update!(:cache_dir, &cache_dir/1)
    |> put_default(:size, min(System.schedulers_online(), 4))
    |> put_default(
      :max_worker_bytes,
      Enum.max([2048 * @mib, 32 * config.max_text_bytes, 8 * config.max_file_bytes])
    )
  end

  defp put_default(config, name, value),
    do: if(config[name] == :default, do: %{config | name => value}, else: config)

  defp cache_dir(:default) do
    cond do
      own = Env.get("PYTOK_CACHE_DIR") -> cache_dir(own)
      shared = Env.get("XDG_CACHE_HOME") -> cache_dir(Path.join(shared, "pytok"))
      true -> cache_dir("~/.cache/pytok")
    end
  end

  defp cache_dir(false), do: false

  defp cache_dir(""),
    do: raise(ArgumentError, ~s(expected :cache_dir to be a path or false, got: ""))

  # A release may run as a user who has no home folder.
  defp cache_dir("~/" <> path) do
    home = System.user_home()
    home not in [nil, ""] && Path.join(home, path)
  end

  # A relative path is made absolute now, as the working directory may change before a worker starts.
  defp cache_dir(path), do: if(Path.type(path) == :absolute, do: path, else: Path.absname(path))

  @spec flags(t()) :: [String.t()]
  def flags(config) do
    limits =
      for {name, _} <- @worker_flags,
          config[name] != :infinity,
          do: "--#{String.replace("#{name}", "_", "-")}=#{config[name]}"

    if config.cache_dir,
      do: limits ++ ["--table-dir=" <> Path.join(config.cache_dir, "tables")],
      else: limits
  end

  @doc "Refuses a request of `size` bytes if its frame would be over a worker's limit."
  @spec check_frame(t(), non_neg_integer()) :: :ok | Result.error()
  def check_frame(config, size) do
    # The limit is that of port/server.py. The 16 bytes leave room for the request's id.
    if size + 16 < 2 * max(config.max_text_bytes, config.max_file_bytes) + 64 * @mib,
      do: :ok,
      else: frame_too_large(config, size)
  end

  defp frame_too_large(config, size) do
    details = %{limit: :max_file_bytes, value: size, max: config.max_file_bytes}
    Result.error(:limit, "the request of #{size} bytes is too large (max_file_bytes)", details)
  end

  @spec check_limit(t(), atom(), non_neg_integer(), String.t()) :: :ok | Result.error()
  def check_limit(config, name, value, what) do
    case config do
      %{^name => limit} when value <= limit ->
        :ok

      %{^name => limit} ->
        message = "#{what} is #{value}, over the limit of #{limit} (#{name})"
        Result.error(:limit, message, %{limit: name, value: value, max: limit})
    end
  end
end
