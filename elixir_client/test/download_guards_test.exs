defmodule Pytok.DownloadGuardsTest do
  # What a download must refuse, or keep to itself. All servers are on loopback.
  use ExUnit.Case

  import Pytok.Helpers

  alias Pytok.Load.HTTP
  alias Pytok.Load.Hub.{Download, Source, Transfer}
  alias Pytok.WebServer
  alias Tokenizers.Tokenizer

  @moduletag :tmp_dir
  @commit String.duplicate("c0", 20)
  @key [key: {:namedCurve, :secp256r1}, digest: :sha256]
  @loopback [iPAddress: <<127, 0, 0, 1>>]

  setup %{tmp_dir: folder} do
    WebServer.isolate(folder)
    put_env([{"HF_ENDPOINT", serve({500, [], ""}).url}])
    %{cache: [cache_dir: Path.join(folder, "cache")]}
  end

  defmodule Client do
    def request(options) do
      send(self(), {:asked, options})
      {status, headers, body} = options[:respond].(options[:method])
      {:ok, %{status: status, headers: headers, body: body}}
    end
  end

  defp serve(answer, options \\ []), do: WebServer.start(fn _path -> answer end, options)
  defp get(url, options \\ []), do: Tokenizers.HTTPClient.request([url: url] ++ options)
  defp hub(respond), do: put_env([{"HF_ENDPOINT", WebServer.start(respond).url}])
  defp trust(folder, pem), do: put_env([{"SSL_CERT_FILE", write!(folder, "trusted.pem", pem)}])

  describe "a redirect" do
    test "to another host on the same port drops the token" do
      server =
        WebServer.start(fn
          _method, "/", %{"host" => "127.0.0.1:" <> port} ->
            {302, [{"location", "http://localhost:#{port}/moved"}], ""}

          _method, "/moved", _headers ->
            {200, [], ""}
        end)

      assert {:ok, %{status: 200}} = get(server.url, headers: [{"authorization", "token"}])
      assert_received {:request, :GET, "/", %{"authorization" => "token"}}
      assert_received {:request, :GET, "/moved", headers}
      refute is_map_key(headers, "authorization")
    end

    test "from https to http is not followed", %{tmp_dir: folder} do
      {tls, pem} = WebServer.certificate(@loopback)
      trust(folder, pem)
      server = serve({302, [{"location", serve({200, [], ""}).url <> "/plain"}], ""}, tls: tls)
      assert {:error, message} = get(server.url)
      assert message =~ "a redirect leaves https"
      refute_received {:request, _, "/plain", _}
    end

    test "is followed ten times at most" do
      server =
        WebServer.start(fn
          "/0" -> {200, [], ""}
          "/" <> left -> {302, [{"location", "/#{String.to_integer(left) - 1}"}], ""}
        end)

      assert {:ok, %{status: 200}} = get(server.url <> "/10")
      assert {:error, message} = get(server.url <> "/11")
      assert message =~ "too many redirects"
    end

    test "to a CDN keeps the Hub's commit, and not the CDN's etag" do
      cdn = serve({200, [{"etag", String.duplicate("f", 64)}], ""})
      server = serve({302, [{"location", cdn.url}, {"x-repo-commit", @commit}], ""})
      assert {:ok, %{headers: headers}} = get(server.url)
      assert {"x-repo-commit", @commit} in headers
      refute List.keymember?(headers, "etag", 0)
    end
  end

  describe "a request" do
    test "can't have a lone line break in a header's name or value" do
      server = serve({200, [], ""})

      for header <- [{"a", "b\nc: d"}, {"a", "b\rc: d"}, {"a: b\r\nc", "d"}] do
        assert {:error, message} = get(server.url, headers: [header])
        assert message =~ "holds a line break"
      end
    end

    test "has the spaces and line breaks of its path escaped" do
      assert {:ok, _} = get(serve({200, [], ""}).url <> "/a b\r\nc")
      assert_received {:request, :GET, "/a%20b%0D%0Ac", _}
    end

    test "never sends in plain text the password of a proxy that is named with https" do
      [target, proxy] = [serve({200, [], "direct"}), serve({200, [], "proxied"})]
      put_env([{"HTTP_PROXY", "https://me:password@127.0.0.1:#{proxy.port}"}])
      assert {:error, message} = get(target.url)
      assert message =~ "expected HTTP_PROXY to be"
      refute_received {:request, _, _, _}
    end

    test "for OpenAI's file takes no authorization to the user's own mirror", %{cache: cache} do
      headers = [{"Authorization", "token"}, {"x-team", "search"}]
      given = [base_url: "http://127.0.0.1", headers: headers, respond: fn _ -> {404, [], ""} end]
      options = [format: :tiktoken, http_client: {Client, given}] ++ cache
      assert {:error, :not_found} = Tokenizer.from_pretrained("gpt-4o", options)
      assert_received {:asked, asked}
      assert {"x-team", "search"} in asked[:headers]
      refute {"Authorization", "token"} in asked[:headers]
    end
  end

  describe "TLS" do
    test "refuses a certificate with an unknown extension that is critical", %{tmp_dir: folder} do
      for critical? <- [false, true] do
        unknown = {:Extension, {1, 3, 6, 1, 4, 1, 32_473, 1}, critical?, <<5, 0>>}
        peer = [extensions: [{:Extension, {2, 5, 29, 17}, false, @loopback}, unknown]] ++ @key
        chain = :public_key.pkix_test_data(%{root: @key, intermediates: [], peer: peer})
        authorities = for der <- chain[:cacerts], do: {:Certificate, der, :not_encrypted}
        trust(folder, :public_key.pem_encode(authorities))
        server = serve({200, [], ""}, tls: Keyword.take(chain, [:cert, :key]))
        assert match?({:error, _}, get(server.url)) == critical?
      end
    end

    test "trusts SSL_CERT_FILE in place of the system's authorities", %{tmp_dir: folder} do
      {_tls, pem} = WebServer.certificate(@loopback)
      trust(folder, pem)
      assert {:ok, options} = HTTP.Certificates.tls_options("localhost")

      assert options[:cacerts] ==
               Enum.uniq(for {_, der, _} <- :public_key.pem_decode(pem), do: der)
    end
  end

  describe "a body" do
    test "is unpacked only as far as it was asked for" do
      packed = :zlib.gzip(String.duplicate("a", 100_000))
      url = serve({200, [{"content-encoding", "gzip"}], packed}).url
      assert {:ok, %{body: body}} = HTTP.request([url: url], {:first, 1000})
      assert byte_size(body) == 1000
    end

    test "of an error is cut at 1 MiB" do
      assert {:ok, %{body: body}} = get(serve({500, [], :binary.copy("a", 2_000_000)}).url)
      assert byte_size(body) == 1_048_576
    end
  end

  describe "max_file_bytes" do
    setup %{cache: cache} do
      limit = byte_size(letters_json())
      %{limit: limit, opts: [pool: start_pool(max_file_bytes: limit)] ++ cache}
    end

    defp with_client(opts, respond),
      do: Tokenizer.from_pretrained("me/mine", [http_client: {Client, respond: respond}] ++ opts)

    test "admits a file of just that size", %{opts: opts} do
      hub(fn _path -> {200, [], letters_json()} end)
      assert {:ok, _} = Tokenizer.from_pretrained("me/mine", opts)
    end

    test "refuses a stated length before the body comes", %{opts: opts, limit: limit} do
      hub(fn _path -> {:raw, "HTTP/1.1 200 OK\r\ncontent-length: #{limit + 1}\r\n\r\n"} end)
      assert {:error, message} = Tokenizer.from_pretrained("me/mine", [use_cache: false] ++ opts)
      assert message =~ "max_file_bytes"
    end

    test "spares a user's client the GET of a file that its HEAD shows too large", context do
      stated = [{"content-length", "#{context.limit + 1}"}]
      assert {:error, message} = with_client(context.opts, fn _ -> {200, stated, ""} end)
      assert message =~ "max_file_bytes"
      assert_received {:asked, head}
      assert head[:method] == :head
      refute_received {:asked, _}
    end

    test "stops unpacking what a user's client gives", %{opts: opts} do
      # Unpacking it to its end would find that the end is missing.
      packed = :zlib.gzip(String.duplicate("a", 1_000_000))
      cut = {200, [{"content-encoding", "gzip"}], binary_part(packed, 0, byte_size(packed) - 9)}
      assert {:error, message} = with_client(opts, fn _method -> cut end)
      assert message =~ "max_file_bytes"
    end

    test "refuses a large body from a user's client at once", %{opts: opts, limit: limit} do
      respond = fn
        :head -> {200, [{"content-length", "#{limit}"}], ""}
        :get -> {200, [], String.duplicate(" ", limit + 1)}
      end

      assert {:error, message} = with_client(opts, respond)
      assert message =~ "max_file_bytes"
    end
  end

  describe "what the Hub says of a file" do
    test "must be its size, also with no hash", %{cache: cache} do
      hub(fn _path -> {200, [{"x-linked-size", 9999}], letters_json()} end)
      assert {:error, message} = Tokenizer.from_pretrained("me/mine", cache)
      assert message =~ "size or hash"
    end

    test "can't file it under another branch", %{cache: cache} do
      hub(fn _path -> {200, [{"x-repo-commit", "stable"}], letters_json()} end)
      assert {:ok, _} = Tokenizer.from_pretrained("me/mine", cache)
      put_env([{"HF_HUB_OFFLINE", "1"}])
      assert {:ok, _} = Tokenizer.from_pretrained("me/mine", cache)
      assert {:error, _} = Tokenizer.from_pretrained("me/mine", [revision: "stable"] ++ cache)
    end

    test "must place a range where it was asked for" do
      options = %{http_client: {Tokenizers.HTTPClient, []}, token: nil, pool: Pytok.Pool}

      extend = fn range ->
        hub(fn _path -> {206, [{"content-range", range}], "5678"} end)
        source = Source.on_hub("me/mine", "main", "m.gguf")
        Download.extend(Transfer.new(options, nil, false), source, "1234", 8)
      end

      assert {:ok, {{"12345678", 99}, _}} = extend.("bytes 4-7/99")
      assert {:error, {:unreachable, message}} = extend.("bytes 0-7/99")
      assert message =~ "not the range asked for"
    end

    test "must name a commit if that of another file does", %{cache: cache} do
      hub(fn path ->
        case Path.basename(path) do
          "tokenizer.json" -> {200, [{"x-repo-commit", @commit}], letters_json()}
          "chat_template.jinja" -> {200, [], "Please sign in to this network"}
          _other -> {404, [{"x-error-code", "EntryNotFound"}], ""}
        end
      end)

      assert {:error, message} = Pytok.load("me/mine", cache)
      assert message =~ "chat_template.jinja names no commit"
    end
  end
end
