defmodule Pytok.TelemetryTest do
  use ExUnit.Case

  import Pytok.Helpers

  alias Tokenizers.Tokenizer

  # The project has no dependencies, so a module with the library's two functions plays the host's.
  setup do
    Process.register(self(), __MODULE__)

    defmodule :telemetry do
      def execute(event, measurements, metadata) do
        if test = Process.whereis(Pytok.TelemetryTest),
          do: send(test, {event, measurements, metadata})
      end

      def span(event, _start_metadata, fun) do
        {result, metadata} = fun.()
        execute(event ++ [:stop], %{}, metadata)
        result
      end
    end

    on_exit(fn -> :code.delete(:telemetry) and :code.purge(:telemetry) end)
  end

  test "loads and requests are spans, and a worker's exit is an event" do
    pool = start_pool()
    {:ok, tokenizer} = Tokenizer.from_buffer(letters_json(), pool: pool)
    assert_received {[:pytok, :load, :stop], _, %{source: :buffer, pool: ^pool, error: nil}}
    {:error, _} = Tokenizer.encode(tokenizer, <<255>>)
    assert_received {[:pytok, :request, :stop], _, %{operation: :encode, error: :invalid}}
    signal(hd(os_pids(pool)), "KILL")

    assert_receive {[:pytok, :worker, :exit], %{requests: 0},
                    %{pool: ^pool, reason: {:exit_status, 137}}}
  end
end
