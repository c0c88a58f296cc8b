defmodule Pytok.LimitGuardsTest do
  # The limits that the caller's process enforces, before a worker or much memory is involved.
  use ExUnit.Case, async: true

  import Pytok.Helpers

  alias Pytok.Call.Footprint
  alias Pytok.Chat.Parser
  alias Pytok.Load.Files
  alias Pytok.Pool.Config
  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir
  @mib 1024 * 1024
  @chat [jinja: "{% for m in messages %}{{ m.role }} {{ m.content }} b {% endfor %}"]

  # Any request that reaches this pool fails as unavailable.
  defp pool_without_python(folder, options),
    do: start_pool([python: Path.join(folder, "missing")] ++ options)

  defp pipe_of(folder, name, bytes) do
    path = Path.join(folder, name)
    {"", 0} = System.cmd("mkfifo", [path])
    write = ["-c", ~s(head -c #{bytes} /dev/zero >"$0"), path]
    Task.async(fn -> System.cmd("sh", write, stderr_to_stdout: true) end)
    path
  end

  describe "max_file_bytes" do
    setup %{tmp_dir: folder}, do: %{pool: pool_without_python(folder, max_file_bytes: 200_000)}

    test "a pipe is read up to it, and no further", %{tmp_dir: folder, pool: pool} do
      assert {:ok, [_name, {:bin, data}]} = Files.read(pipe_of(folder, "fits", 200_000), pool)
      assert data == :binary.copy(<<0>>, 200_000)

      assert {:error, message} =
               Tokenizer.from_file(pipe_of(folder, "long", 5_000_000), pool: pool)

      assert message =~ "is 200001, over the limit of 200000"
    end

    test "a file is refused by its stated size", %{tmp_dir: folder, pool: pool} do
      path = write!(folder, "large.json", :binary.copy(" ", 300_000))
      assert {:error, message} = Tokenizer.from_file(path, pool: pool)
      assert message =~ "is 300000, over the limit of 200000"
    end

    test "a buffer is refused without a worker", %{pool: pool} do
      assert {:error, message} = Tokenizer.from_buffer(:binary.copy(" ", 200_001), pool: pool)
      assert message =~ "max_file_bytes"
    end
  end

  test "a failed write leaves no draft behind", %{tmp_dir: folder} do
    File.mkdir!(Path.join(folder, "taken"))
    assert {:error, _} = Tokenizer.save(letters(), Path.join(folder, "taken"))
    assert File.ls!(folder) == ["taken"]
  end

  test "a request is refused if its id could make the frame too long for a worker" do
    config = Config.new(max_text_bytes: @mib, max_file_bytes: @mib)
    workers_limit = 66 * @mib
    assert Config.check_frame(config, workers_limit - 100) == :ok
    # The frame's array header takes a byte, and its id up to nine.
    assert {:error, {:limit, _, _, _}} = Config.check_frame(config, workers_limit - 9)
  end

  test "limits that 32-bit frames can't hold are refused" do
    for name <- [:max_text_bytes, :max_file_bytes] do
      assert Config.new([{name, 1024 * @mib}])[name] == 1024 * @mib

      assert_raise ArgumentError, ~r/at most 1 GiB/, fn ->
        Config.new([{name, 1024 * @mib + 1}])
      end
    end
  end

  describe "max_result_bytes" do
    setup do
      pool = start_pool(max_result_bytes: 120_000)
      {:ok, iree} = IREE.Tokenizers.Tokenizer.from_buffer(letters_json(), pool: pool)
      %{iree: iree, tokenizer: Pytok.on_pool(letters(), pool)}
    end

    test "IREE's offsets count", %{iree: iree} do
      text = String.duplicate("a ", 1000)
      assert {:ok, _} = IREE.Tokenizers.Tokenizer.encode(iree, text)

      assert {:error, {:resource_exhausted, _}} =
               IREE.Tokenizers.Tokenizer.encode(iree, text, track_offsets: true)
    end

    test "a worker's reply is weighed before it becomes terms", %{tokenizer: tokenizer} do
      {:ok, model} = Tokenizers.Model.WordLevel.init(Map.new(0..4999, &{"#{&1}", &1}))
      tokenizer = Tokenizer.set_model(tokenizer, model)
      assert_raise Pytok.Error, ~r/of the reply/, fn -> Tokenizer.get_vocab(tokenizer) end
    end

    test "a chunk's headings count" do
      assert Footprint.batch([[[0, 9, 3, [String.duplicate("h", 5000)]]]]) > 5000
    end
  end

  describe "a chat" do
    test "is refused without a worker if it is too large or too deep", %{tmp_dir: folder} do
      pool = pool_without_python(folder, max_text_bytes: 1000, max_json_depth: 8)
      tokenizer = Pytok.on_pool(letters(), pool)
      deep = Enum.reduce(1..8, "a", fn _level, inner -> [inner] end)

      for {content, limit} <- [
            {String.duplicate("a", 1001), :max_text_bytes},
            {deep, :max_json_depth}
          ] do
        messages = [%{role: "user", content: content}]

        assert {:error, %{details: %{limit: ^limit}}} =
                 Pytok.Chat.count(tokenizer, messages, [errors: :struct] ++ @chat)
      end
    end

    test "has its reply and its prompt bounded by max_text_bytes" do
      tokenizer = Pytok.on_pool(letters(), start_pool(max_text_bytes: 5000))
      long = String.duplicate("a", 5001)
      assert {:error, "the prompt's size" <> _} = Parser.new(tokenizer, [prompt: long] ++ @chat)
      {:ok, parser} = Parser.new(tokenizer, @chat)
      assert {:error, "the reply's size" <> _} = Parser.feed(parser, long)
    end
  end
end
