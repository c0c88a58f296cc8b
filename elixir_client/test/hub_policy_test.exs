defmodule Pytok.HubPolicyTest do
  # Faults in each way to download, from a Hub and its CDN on loopback.
  use ExUnit.Case

  import ExUnit.CaptureLog
  import Pytok.Helpers

  alias Pytok.Call.Msgpack
  alias Pytok.Load.Hub.{Cache, Source}
  alias Pytok.WebServer
  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir
  @commit String.duplicate("c0", 20)
  @template "chat_template.jinja"
  @tool_use "additional_chat_templates/tool_use.jinja"
  @both ["default", "tool_use"]
  @now [{"retry-after", "0"}]
  @limited {429, [{"ratelimit", ~s("api";r=0;t=55)}], ""}

  setup %{tmp_dir: folder} do
    assert ids(letters(), "a") == [1]
    WebServer.isolate(folder)
    %{opts: [cache_dir: Path.join(folder, "cache"), errors: :struct]}
  end

  defp files do
    %{
      "tokenizer.json" => letters_json(),
      "tokenizer_config.json" => ~s({"model_max_length": 512}),
      "sentence_bert_config.json" => ~s({"max_seq_length": 256}),
      @template => "{{ 'whole' }}",
      @tool_use => "tools"
    }
  end

  defp gguf_parts do
    text = &<<byte_size(&1)::little-64, &1::binary>>

    first = [
      ["GGUF", <<3::little-32, 0::64, 5::little-64>>],
      [text.("tokenizer.ggml.model"), <<8::little-32>>, text.("bert")],
      [text.("tokenizer.ggml.tokens"), <<9::little-32, 8::little-32, 4::little-64>>],
      Enum.map(["?", "<", ">", "▁a"], text),
      for {role, token_id} <- [unknown: 0, bos: 1, seperator: 2] do
        [text.("tokenizer.ggml.#{role}_token_id"), <<4::little-32, token_id::little-32>>]
      end
    ]

    %{"m-00001-of-00002.gguf" => IO.iodata_to_binary(first), "m-00002-of-00002.gguf" => "GGUF"}
  end

  defp blob_id(data),
    do: Base.encode16(:crypto.hash(:sha, ["blob #{byte_size(data)}", 0, data]), case: :lower)

  # `fault` takes the method and the file's name, and gives an answer or `nil`. The CDN signs its
  # addresses for a GET, names no hash, and sends at most 100 bytes of a range.
  defp hub(fault \\ fn _method, _name -> nil end, files \\ files(), commit \\ @commit) do
    cdn =
      WebServer.start(fn method, "/" <> name, headers ->
        cdn(method, files[name], headers, fn -> fault.(:GET, name) end)
      end)

    server =
      WebServer.start(fn
        :GET, "/api/models/me/mine/revision/" <> _ ->
          names = Enum.map_join(files, ",", fn {name, _} -> ~s({"rfilename": "#{name}"}) end)
          fault.(:GET, "listing") || {200, [], ~s({"sha": "#{commit}", "siblings": [#{names}]})}

        method, "/me/mine/resolve/" <> path ->
          [_revision, name] = String.split(path, "/", parts: 2)

          (method == :HEAD && fault.(:HEAD, name)) ||
            redirect(files[name], "#{cdn.url}/#{name}", commit)
      end)

    put_env([{"HF_ENDPOINT", server.url}, {"HF_HUB_OFFLINE", nil}])
  end

  defp redirect(nil, _url, _commit), do: {404, [{"x-error-code", "EntryNotFound"}], ""}

  defp redirect(data, url, commit) do
    described = [{"x-linked-etag", ~s("#{blob_id(data)}")}, {"x-linked-size", byte_size(data)}]
    {302, [{"location", url}, {"x-repo-commit", commit} | described], ""}
  end

  defp cdn(:HEAD, _data, _headers, _fault), do: {403, [], ""}

  defp cdn(:GET, data, %{"range" => "bytes=" <> range}, fault) do
    {first, _} = Integer.parse(range)
    part = binary_part(data, first, min(100, byte_size(data) - first))
    span = "bytes #{first}-#{first + byte_size(part) - 1}/#{byte_size(data)}"
    fault.() || {206, [{"content-range", span}], part}
  end

  defp cdn(:GET, data, _headers, fault),
    do: fault.() || {200, [{"etag", String.duplicate("f", 64)}], data}

  defp always(name, answer, methods \\ [:HEAD, :GET]),
    do: &if(&1 in methods and &2 == name, do: answer)

  defp once(method, name, answer) do
    next = WebServer.in_turn([answer, nil])
    &if({&1, &2} == {method, name}, do: next.())
  end

  defp offline, do: put_env([{"HF_HUB_OFFLINE", "1"}])
  defp clear(opts), do: File.rm_rf!(opts[:cache_dir])

  # The names of the templates, and the log.
  defp load(opts) do
    {tokenizer, log} = with_log(fn -> Pytok.load!("me/mine", Keyword.delete(opts, :errors)) end)
    {Pytok.config(tokenizer).chat_templates, log}
  end

  defp failure(opts) do
    assert {:error, error} = Pytok.load("me/mine", opts)
    {error.kind, error.reason}
  end

  defp requests do
    receive do
      {:request, method, path, headers} -> [{method, path, headers} | requests()]
    after
      0 -> []
    end
  end

  defp put_shared(folder, files) do
    for {path, data} <- [{"refs/main", @commit} | files] do
      path = Path.join([folder, "home/hub/models--me--mine", String.replace(path, "@", @commit)])
      File.mkdir_p!(Path.dirname(path))
      File.write!(path, data)
    end
  end

  test "a damaged template is neither used nor kept", %{opts: opts} do
    for fault <- [
          always(@template, {:raw, "HTTP/1.1 200 OK\r\n\r\n{{ 'wh"}, [:GET]),
          always(@template, {200, [], "{{ 'wrong' }}"}, [:GET]),
          always(@template, {202, @now, ""}),
          always(@template, {200, [], "Blocked by policy"}),
          always(@template, {404, [], ""}, [:GET])
        ] do
      hub(fault)
      assert {:network, _} = failure(opts)
      refute File.exists?(opts[:cache_dir])
    end
  end

  test "a mirror that refuses a HEAD must frame a template", %{opts: opts} do
    head = "HTTP/1.1 200 OK\r\nx-repo-commit: #{@commit}\r\n"

    for {framing, kind} <- [{"", :error}, {"content-length: 5\r\n", :ok}] do
      answer = fn
        :HEAD, _path ->
          {405, [], ""}

        :GET, path ->
          case Path.basename(path) do
            @template -> {:raw, [head, framing, "\r\nhello"]}
            "tokenizer.json" -> {:raw, [head, "\r\n", letters_json()]}
            _ -> {404, [], ""}
          end
      end

      put_env([{"HF_ENDPOINT", WebServer.start(answer).url}])
      assert {^kind, _} = Pytok.load("me/mine", opts)
    end
  end

  test "one fault of a listing, a HEAD, a GET or a range is retried", %{opts: opts} do
    put_env([{"HF_HUB_DOWNLOAD_TIMEOUT", "0.5"}, {"HF_HUB_ETAG_TIMEOUT", "0.5"}])
    busy = for status <- [429, 500, 502, 503], do: {status, @now, ""}
    cut = {:raw, "HTTP/1.1 200 OK\r\n\r\nGGUF"}

    for {method, name, answers} <- [
          {:GET, "listing", [{:raw, ""} | busy]},
          {:HEAD, @template, [{:raw, ""} | busy]},
          {:GET, @template,
           [cut, {:stall, ""}, {429, [{"ratelimit", ~s("a";r=0;t=0)}], ""} | busy]}
        ],
        answer <- answers do
      hub(once(method, name, answer))
      assert {answer, load(opts)} == {answer, {@both, ""}}
      clear(opts)
    end

    span = &[{"content-range", "bytes #{&1}/#{byte_size(gguf_parts()["m-00001-of-00002.gguf"])}"}]

    for answer <- [
          cut,
          hd(busy),
          {206, span.("0-9"), "GGUF"},
          {206, span.("0-3"), "GGUF?"},
          {206, span.("1-4"), "GGUF"}
        ] do
      hub(once(:GET, "m-00001-of-00002.gguf", answer), gguf_parts())
      requests()
      assert ids(Pytok.load!("me/mine", cache_dir: nil), "a") == [1, 3, 2]

      assert Enum.count(requests(), &match?({_, "/m-0" <> _, %{"range" => "bytes=0-" <> _}}, &1)) ==
               2
    end
  end

  test "a wait past the timeout gives the cached copy, or names the remedy", %{opts: opts} do
    hub(fn _method, _name -> @limited end)
    assert {:network, message} = failure([timeout: 50_000] ++ opts)
    assert message =~ ~r/wait of 55 s.*HF_TOKEN/

    hub()
    load(opts)

    for method <- [:HEAD, :GET] do
      hub(always(@template, @limited, [method]), files(), String.duplicate("d", 40))
      assert {@both, log} = load(opts)
      assert log =~ "using the cached"
    end

    # Only the listing can name a GGUF file.
    hub(always("listing", @limited), gguf_parts())
    assert {:network, message} = failure(cache_dir: nil, errors: :struct)
    assert message =~ "wait of 55 s"
  end

  test "a copy without a listing is completed, and never replaces a whole one", %{opts: opts} do
    refusals = for status <- [401, 403, 404, 503], do: {status, @now, ""}

    for answer <- [@limited, {200, [], "<html>"} | refusals], revision <- ["main", @commit] do
      opts = [revision: revision] ++ opts
      clear(opts)
      hub(always("listing", answer))
      assert {["default"], log} = load(opts)
      assert log =~ "additional_chat_templates"
      hub()
      assert load(opts) == {@both, ""}
      hub(always("listing", answer), files(), String.duplicate("d", 40))
      assert {@both, _} = load(opts)
      load([use_cache: false] ++ opts)
      offline()
      assert load(opts) == {@both, ""}
    end
  end

  test "a plain 404 proves nothing for later loads, as EntryNotFound does", %{opts: opts} do
    no_listing = always("listing", {404, [], ""})
    hub(&(no_listing.(&1, &2) || always(@template, {404, [], ""}).(&1, &2)))
    assert {[], log} = load(opts)
    assert log =~ @template
    refute log =~ "generation_config.json"

    hub(&(no_listing.(&1, &2) || always(@template, {200, [], "Blocked by policy"}).(&1, &2)))
    assert {[], _} = load(opts)
    hub(no_listing)
    requests()
    assert {["default"], _} = load(opts)
    asked = for {method, "/me/" <> path, _} <- requests(), do: {method, Path.basename(path)}
    assert [{:HEAD, _any_cached_file}, {:HEAD, @template}, {:GET, @template}] = asked
  end

  test "a part of a model in Hugging Face's cache is not the whole", %{tmp_dir: tmp, opts: opts} do
    put_shared(
      tmp,
      for(
        name <- ~w(tokenizer.json tokenizer_config.json),
        do: {"snapshots/@/#{name}", files()[name]}
      )
    )

    put_shared(tmp, [{".no_exist/@/generation_config.json", ""}])
    offline()
    assert {[], log} = load(opts)
    assert log =~ ~r/additional_chat_templates.*chat_template.jinja.*sentence_bert_config.json/
    refute log =~ "generation_config.json"

    for answer <- [{503, @now, ""}, {200, [], "Blocked by policy"}] do
      hub(always(@template, answer))
      assert {:network, _} = failure(opts)
    end

    hub()
    assert Pytok.config(Pytok.load!("me/mine", cache_dir: opts[:cache_dir])).max_length == 256
  end

  test "what load fetched serves from_pretrained and its commit offline", %{opts: opts} do
    hub()
    load(opts)
    offline()
    assert load([revision: @commit] ++ opts) == {@both, ""}

    for revision <- ["main", @commit] do
      options = [revision: revision, cache_dir: opts[:cache_dir]]
      assert {:ok, _} = Tokenizer.from_pretrained("me/mine", options)
    end

    clear(opts)
    hub()
    assert {:ok, _} = Tokenizer.from_pretrained("me/mine", cache_dir: opts[:cache_dir])
    offline()

    assert {:ok, _} =
             Tokenizer.from_pretrained("me/mine", cache_dir: opts[:cache_dir], revision: @commit)
  end

  test "a damaged template in Hugging Face's cache is not used", %{tmp_dir: tmp, opts: opts} do
    blob = "blobs/#{blob_id(files()[@template])}"
    whole = for {name, data} <- Map.delete(files(), @template), do: {"snapshots/@/#{name}", data}
    put_shared(tmp, [{blob, files()[@template]} | whole])
    repo = Path.join(tmp, "home/hub/models--me--mine")
    File.ln_s!("../../#{blob}", "#{repo}/snapshots/#{@commit}/#{@template}")
    offline()
    assert {@both, _} = load(opts)
    write!(repo, blob, "Blocked")
    assert {["tool_use"], log} = load(opts)
    assert log =~ @template
    hub()
    assert load(opts) == {@both, ""}
  end

  test "version 0.2's copy serves offline, and is checked again online", %{opts: opts} do
    old =
      Map.new(%{files() | @template => "Blocked"}, fn {name, data} ->
        {name, [{:bin, data}, byte_size(data)]}
      end)

    lists = %{"additional_chat_templates" => ["tool_use.jinja"]}
    key = %Source{base_url: "", url: "/me/mine/resolve/main#snapshot"}
    Cache.write(opts[:cache_dir], [key], "", Msgpack.pack([1, @commit, %{}, lists, old]))
    offline()
    assert {@both, _} = load(opts)

    hub(
      always("generation_config.json", {503, @now, ""}),
      Map.put(files(), "generation_config.json", "{}")
    )

    assert {@both, _} = load(opts)
    hub()
    tokenizer = Pytok.load!("me/mine", cache_dir: opts[:cache_dir])
    assert Pytok.Chat.render(tokenizer, [%{role: "user", content: ""}]) == {:ok, "whole"}
  end

  test "the CDN gets no HEAD and none of the user's headers", %{opts: opts} do
    hub()
    client = {Tokenizers.HTTPClient, headers: [{"X-Api-Key", "secret"}]}
    options = [cache_dir: opts[:cache_dir], token: "secret", http_client: client]
    for _ <- 1..2, do: assert({:ok, _} = Tokenizer.from_pretrained("me/mine", options))

    assert [{:HEAD, _, to_hub}, {:GET, _, _}, {:GET, "/tokenizer.json", to_cdn}, {:HEAD, _, _}] =
             requests()

    assert %{"x-api-key" => "secret", "authorization" => "Bearer secret"} = to_hub
    refute inspect(to_cdn) =~ "secret"
  end

  test "a gzipped file is checked once it is unpacked", %{opts: opts} do
    packed = {200, [{"content-encoding", "gzip"}], :zlib.gzip(files()[@template])}
    hub(always(@template, packed, [:GET]))
    assert load(opts) == {@both, ""}
  end

  test "a GGUF model in parts loads from a folder too", %{tmp_dir: tmp} do
    for {name, data} <- gguf_parts(), do: write!(tmp, name, data)
    assert ids(Pytok.load!(tmp), "a") == [1, 3, 2]
  end

  test "an OpenAI encoding is retried, and then needs no request", %{opts: opts} do
    ranks = Enum.map_join(0..255, &"#{Base.encode64(<<&1>>)} #{&1}\n")

    next =
      WebServer.in_turn([
        {:raw, "HTTP/1.1 200 OK\r\n\r\nAA== 0\nAQ"},
        {500, @now, ""},
        {200, [], ranks}
      ])

    put_env([{"PYTOK_OPENAI_ENDPOINT", WebServer.start(fn _path -> next.() end).url}])
    client = {Tokenizers.HTTPClient, headers: [{"x-api-key", "secret"}]}
    for _ <- 1..2, do: assert({:ok, _} = Pytok.load("gpt-4o", [http_client: client] ++ opts))
    assert [_, _, {:GET, "/encodings/o200k_base.tiktoken", headers}] = requests()
    refute inspect(headers) =~ "secret"
  end
end
