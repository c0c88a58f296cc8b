defmodule Pytok.Pool.BootCheck do
  @moduledoc false
  # `config :tokenizers, check_at_boot: true`. A handshake is not enough, as a worker imports most
  # of its code later, so the check loads a small tokenizer and encodes with it.

  alias Pytok.Pool.Directory
  alias Tokenizers.{Encoding, Tokenizer}

  @tokenizer ~S({
    "normalizer": {"type": "Lowercase"},
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false},
    "model": {"type": "BPE", "vocab": {"o": 0, "k": 1, "Ġ": 2, "ok": 3}, "merges": ["o k"]}
  })

  @doc "Checks the default pool, or if that is turned off, a worker with the default options."
  @spec run() :: :ok | {:error, String.t()}
  def run do
    if Process.whereis(Pytok.Pool) do
      check(Pytok.Pool)
    else
      {:ok, pool} = Pytok.Pool.start_link(name: __MODULE__, size: 1)
      result = check(__MODULE__)
      Supervisor.stop(pool)
      result
    end
  end

  defp check(pool) do
    # This outlasts `:start_timeout`, so a slow start gives the worker's own error, with its remedy.
    timeout = Directory.config(pool).start_timeout + 5000

    with {:ok, tokenizer} <- Tokenizer.from_buffer(@tokenizer, pool: pool, timeout: timeout),
         {:ok, encoding} <- Tokenizer.encode(tokenizer, "OK ok", timeout: timeout),
         [3, 2, 3] <- Encoding.get_ids(encoding) do
      :ok
    else
      {:error, reason} -> failed(Exception.message(%Pytok.Error{reason: reason}))
      ids -> failed("a worker gave the wrong ids #{inspect(ids)}")
    end
  end

  defp failed(cause), do: {:error, "check_at_boot failed: #{cause}"}
end
