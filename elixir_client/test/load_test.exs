defmodule Pytok.LoadTest do
  # The Hub here is a server on loopback, and OpenAI a mock.
  use ExUnit.Case, async: false

  import Pytok.Helpers

  alias IREE.Tokenizers.Tokenizer, as: IREETokenizer
  alias Pytok.WebServer
  alias Tokenizers.{Model, Normalizer, Tokenizer}

  @moduletag :tmp_dir
  @empty %{special_tokens: %{}, max_length: nil, chat_templates: []}

  defmodule OpenAI do
    def request(options) do
      send(options[:test], {:asked, options[:base_url] <> options[:url]})
      {:ok, %{status: 200, headers: [], body: options[:body]}}
    end
  end

  setup %{tmp_dir: folder} do
    WebServer.isolate(folder)
    hub(fn _path -> {500, [], ""} end)
    %{opts: [cache_dir: Path.join(folder, "cache")]}
  end

  defp files(eos \\ "b") do
    %{
      "tokenizer.json" =>
        ~s({"model": {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "b": 2}},
        "pre_tokenizer": {"type": "WhitespaceSplit"}, "truncation": {"max_length": 1}}),
      "tokenizer_config.json" =>
        ~s({"eos_token": "#{eos}", "pad_token": "<pad>", "model_max_length": 8}),
      "chat_template.jinja" => "one",
      "additional_chat_templates/tool_use.jinja" => "two"
    }
  end

  defp folder!(parent, files) do
    for {name, text} <- files do
      File.mkdir_p!(Path.dirname(Path.join([parent, "model", name])))
      write!(parent, "model/#{name}", text)
    end

    Path.join(parent, "model")
  end

  defp load!(source, opts \\ []) do
    {:ok, tokenizer} = Pytok.load(source, opts)
    tokenizer
  end

  defp eos(tokenizer), do: Pytok.config(tokenizer).special_tokens[:eos]

  # Its metadata is larger than the first read.
  defp gguf do
    text = &<<byte_size(&1)::little-64, &1::binary>>
    tokens = ["[UNK]", "[CLS]", "[SEP]", "▁a"]

    entries = [
      [text.("general.description"), <<8::little-32>>, text.(String.duplicate("x", 1_500_000))],
      [text.("tokenizer.ggml.model"), <<8::little-32>>, text.("bert")],
      [text.("tokenizer.ggml.tokens"), <<9::little-32, 8::little-32, 4::little-64>>] ++
        Enum.map(tokens, text)
      | for {role, token_id} <- [unknown: 0, bos: 1, seperator: 2] do
          [text.("tokenizer.ggml.#{role}_token_id"), <<4::little-32, token_id::little-32>>]
        end
    ]

    IO.iodata_to_binary(["GGUF", <<3::little-32, 0::64, 6::little-64>>, entries])
  end

  defp hub(respond), do: put_env([{"HF_ENDPOINT", WebServer.start(respond).url}])
  defp commit(files), do: Base.encode16(:crypto.hash(:sha, inspect(files)), case: :lower)

  # `main` gives the branch's files at each request, and `commits` are all that it has had.
  defp repo(main, commits, listing?) do
    fn
      "/api/models/me/mine/revision/main" when listing? ->
        files = main.()
        names = Enum.map_join(files, ",", fn {name, _} -> ~s({"rfilename": "#{name}"}) end)
        {200, [], ~s({"sha": "#{commit(files)}", "siblings": [#{names}]})}

      "/me/mine/resolve/" <> path ->
        [revision, name] = String.split(path, "/", parts: 2)
        files = Enum.find(commits, &(commit(&1) == revision)) || main.()

        if files[name],
          do: {200, [{"x-repo-commit", commit(files)}], files[name]},
          else: {404, [{"x-error-code", "EntryNotFound"}], ""}

      _ ->
        {404, [], ""}
    end
  end

  defp repo(files, listing? \\ true), do: repo(fn -> files end, [files], listing?)

  defp requests do
    receive do
      {:request, method, path, _headers} -> [{method, path} | requests()]
    after
      0 -> []
    end
  end

  test "a folder brings its config, and stored truncation is off", %{tmp_dir: tmp} do
    tokenizer = load!(folder!(tmp, files()))
    assert ids(tokenizer, "a b <pad>") == [1, 2, 3]

    assert Pytok.config(Pytok.on_pool(tokenizer, :no_such_pool)) == %{
             special_tokens: %{eos: {"b", 2}, pad: {"<pad>", 3}},
             max_length: 8,
             chat_templates: ["default", "tool_use"]
           }

    assert {IREETokenizer.eos_token_id(tokenizer), IREETokenizer.bos_token_id(tokenizer)} ==
             {2, nil}

    assert eos(load!(tmp, subfolder: "model")) == {"b", 2}
  end

  test "a lone file has no config, and its truncation is off too", %{tmp_dir: tmp} do
    path = write!(tmp, "blob", files()["tokenizer.json"])
    assert ids(load!(path), "a b") == [1, 2]
    assert Pytok.config(load!(path)) == @empty
    {:ok, mirrored} = Tokenizer.from_file(path)
    assert inspect(mirrored) =~ "truncation: 1"
    assert inspect(Tokenizer.set_padding(mirrored, [])) =~ "padding: :batch_longest"
    refute inspect(load!(path)) =~ "truncation"
  end

  test "a GGUF file of 40 GB loads, whatever its name", %{tmp_dir: tmp} do
    for name <- ["sha256-0a", "model.gguf"] do
      path = write!(tmp, name, gguf())
      File.open!(path, [:read, :write], &:file.pwrite(&1, 40 * 2 ** 30, "end"))
      assert ids(load!(path), "a") == [1, 3, 2]
      if name == "model.gguf", do: assert(ids(load!(tmp), "a") == [1, 3, 2])
      File.rm!(path)
    end

    assert {:error, message} = Pytok.load(write!(tmp, "cut", binary_part(gguf(), 0, 1_200_000)))
    assert message =~ "cut off"
  end

  test "the config's ids follow every change", %{tmp_dir: tmp} do
    loaded = load!(folder!(tmp, files()))
    :rand.seed(:exsss, 1)

    for _ <- 1..60, reduce: loaded do
      tokenizer ->
        tokens = Enum.take_random(~w(a b c d e <pad>), Enum.random(1..5))
        {:ok, model} = Model.WordLevel.init(Map.new(Enum.zip(tokens, Enum.take_random(0..7, 5))))

        changed =
          case Enum.random(1..4) do
            1 ->
              Tokenizer.add_tokens(tokenizer, tokens)

            2 ->
              Tokenizer.set_model(loaded, model)

            3 ->
              Tokenizer.set_model(tokenizer, model)

            4 ->
              tokenizer
              |> Tokenizer.set_normalizer(Normalizer.nfc())
              |> Tokenizer.set_truncation()
          end

        assert Pytok.config(changed).special_tokens ==
                 Map.new([eos: "b", pad: "<pad>"], fn {role, token} ->
                   {role, {token, Tokenizer.token_to_id(changed, token)}}
                 end)

        changed
    end

    {:ok, trained} = Tokenizer.train_from_files(loaded, [write!(tmp, "corpus", "x y z w x")])
    assert eos(trained) == {"b", Tokenizer.token_to_id(trained, "b")}
    assert eos(trained) != eos(loaded)
  end

  test "a saved folder loads the same, and a later save clears it", %{tmp_dir: tmp} do
    tokenizer = load!(folder!(tmp, files()))
    target = Path.join(tmp, "new/[saved]")
    assert Pytok.save(tokenizer, target) == {:ok, target}
    assert Pytok.config(load!(target)) == Pytok.config(tokenizer)

    write!(target, "weights", "")
    assert Pytok.save(letters(), target) == {:ok, target}
    assert Pytok.config(load!(target)) == @empty
    assert File.exists?(Path.join(target, "weights"))
    assert {:error, "could not make the folder" <> _} = Pytok.save(tokenizer, "#{target}/weights")
  end

  test "a template's name never leads out of the folder", %{tmp_dir: tmp} do
    config = ~s({"chat_template": [{"name": "../../out", "template": "x"}]})

    source =
      folder!(tmp, %{"tokenizer.json" => letters_json(), "tokenizer_config.json" => config})

    {:ok, target} = Pytok.save(load!(source), Path.join(tmp, "saved"))
    assert Enum.sort(File.ls!(tmp)) == ["model", "saved"]
    assert Pytok.config(load!(target)).chat_templates == ["../../out"]
  end

  test "values that a release stored have an empty config, and can be saved", %{tmp_dir: tmp} do
    terms = Path.expand("../../tests/stored/v1/terms.etf", __DIR__)

    stored =
      for {_name, binary, _} <- :erlang.binary_to_term(File.read!(terms)),
          value = :erlang.binary_to_term(binary),
          is_struct(value, Tokenizer) or is_struct(value, IREETokenizer),
          do: value

    assert stored != []

    for tokenizer <- stored do
      assert Pytok.config(tokenizer) == @empty
      {:ok, target} = Pytok.save(tokenizer, tmp)
      assert Pytok.count(load!(target), "the cat") == Pytok.count(tokenizer, "the cat")
    end
  end

  for listing? <- [true, false] do
    test "a cached repo costs one request, or none (listing: #{listing?})", %{opts: opts} do
      hub(repo(files(), unquote(listing?)))
      assert eos(load!("me/mine", opts)) == {"b", 2}
      requests()
      assert eos(load!("me/mine", opts)) == {"b", 2}
      # A copy that was made without a listing asks for one again.
      assert Keyword.keys(requests()) == if(unquote(listing?), do: [:HEAD], else: [:GET, :HEAD])

      hub(fn _path -> {:raw, ""} end)
      assert eos(load!("me/mine", opts)) == {"b", 2}
      hub(repo(files("a"), unquote(listing?)))
      assert eos(load!("me/mine", opts)) == {"a", 1}

      requests()
      put_env([{"HF_HUB_OFFLINE", "1"}])
      assert eos(load!("me/mine", opts)) == {"a", 1}
      assert {:error, message} = Pytok.load("me/other", opts)
      assert message =~ "not in the cache"
      assert requests() == []
    end

    test "a repo that moves is read at one commit (listing: #{listing?})", %{opts: opts} do
      commits = [files(), %{files("a") | "tokenizer.json" => "{"}]
      hub(repo(WebServer.in_turn(commits), commits, unquote(listing?)))
      assert eos(load!("me/mine", opts)) == {"b", 2}
    end
  end

  test "a new commit that doesn't load leaves the whole cached copy", %{opts: opts} do
    hub(repo(files()))
    assert Pytok.config(load!("me/mine", opts)).chat_templates == ["default", "tool_use"]
    hub(repo(%{files("a") | "tokenizer.json" => "{"}))
    assert eos(load!("me/mine", opts)) == {"b", 2}
  end

  test "one deadline covers all the requests", %{opts: opts} do
    respond = repo(files())
    hub(fn path -> Process.sleep(200) && respond.(path) end)
    assert Pytok.load("me/mine", [timeout: 500] ++ opts) == {:error, :timeout}
  end

  test "a GGUF file is read by ranges, and then from the cache", %{opts: opts} do
    data = gguf() <> :binary.copy(<<0>>, 8_000_000)

    hub(fn :GET, "/me/mine/resolve/main/q4", %{"range" => "bytes=" <> range} ->
      [first, last] = range |> String.split("-") |> Enum.map(&String.to_integer/1)
      headers = [{"content-range", "bytes #{range}/#{40 * 2 ** 30}"}]
      {206, headers, binary_part(data, first, last - first + 1)}
    end)

    assert ids(load!("me/mine", [filename: "q4"] ++ opts), "a") == [1, 3, 2]
    assert [_, _ | _] = requests()
    put_env([{"HF_HUB_OFFLINE", "1"}])
    assert ids(load!("me/mine", [filename: "q4"] ++ opts), "a") == [1, 3, 2]
    assert requests() == []
  end

  test "a server that ignores ranges is not read to the end", %{opts: opts} do
    head = ["HTTP/1.1 200 OK\r\ncontent-length: #{40 * 2 ** 30}\r\n\r\n", gguf()]
    hub(fn _path -> {:endless, head, :binary.copy(<<0>>, 65_536)} end)
    assert ids(load!("me/mine", [filename: "a.gguf"] ++ opts), "a") == [1, 3, 2]
  end

  test "an OpenAI model's file is fetched and checked", %{opts: opts} do
    bytes = Enum.map_join(0..255, &"#{Base.encode64(<<&1>>)} #{&1}\n")
    client = &[{:http_client, {OpenAI, test: self(), body: &1}} | opts]
    assert {:error, message} = Pytok.load("gpt-4o", client.(bytes <> "YWI= 256\n"))
    assert message =~ "not the file of o200k_base"
    assert Tokenizer.token_to_id(load!("gpt-4o", client.(bytes)), "<|endoftext|>") == 199_999

    assert_received {:asked,
                     "https://openaipublic.blob.core.windows.net/encodings/o200k_base" <> _}

    tuned = load!("ft:gpt-4.1-mini-2025-04-14:org::id", client.(bytes))
    assert Tokenizer.token_to_id(tuned, "<|endoftext|>") == 199_999
  end

  test "a missing source says where it was looked for", %{tmp_dir: tmp, opts: opts} do
    for path <- ["./nothing", "tokenizer.json", Path.join(tmp, "nothing")] do
      assert Pytok.load(path) == {:error, "could not read #{path}: no such file or directory"}
    end

    assert requests() == []
    assert {:error, message} = Pytok.load(folder!(tmp, %{"notes.md" => ""}))
    assert message =~ "It holds notes.md"
    hub(fn _path -> {401, [{"x-error-code", "RepoNotFound"}], ""} end)
    assert {:error, message} = Pytok.load("models/typo", opts)
    assert message =~ ~r/^the repository .* was not found.*nor is models.typo a file or folder/
  end

  test "wrong arguments say what was expected" do
    wrapped = Function.identity({:ok, letters()})

    for call <- [
          &Pytok.count(&1, "a"),
          &Pytok.config/1,
          &Pytok.save(&1, "folder"),
          &Tokenizer.encode(&1, "a"),
          &Tokenizer.decode(&1, [1]),
          &Tokenizer.get_vocab/1,
          &Tokenizer.set_truncation/1
        ] do
      assert_raise ArgumentError, ~r/expected a tokenizer.*out of the tuple/s, fn ->
        call.(wrapped)
      end
    end

    for source <- [nil, "", wrapped] do
      assert_raise ArgumentError, ~r/expected a path or a model's name/, fn ->
        Pytok.load(source)
      end
    end
  end
end
