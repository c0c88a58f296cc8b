defmodule Pytok.HTTPClientTest do
  use ExUnit.Case

  import Pytok.Helpers

  alias Pytok.Load.HTTP
  alias Pytok.WebServer

  @moduletag :tmp_dir
  @ipv6 {0, 0, 0, 0, 0, 0, 0, 1}
  @no_ipv6 match?({:error, _}, :gen_tcp.listen(0, ip: @ipv6))
  @chunked "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

  setup %{tmp_dir: folder}, do: WebServer.isolate(folder)

  defp serve(answer, options \\ []), do: WebServer.start(fn _path -> answer end, options)
  defp get(url, options \\ []), do: Tokenizers.HTTPClient.request([url: url] ++ options)

  defp serve_tls(folder, names, options \\ []) do
    {tls, pem} = WebServer.certificate(names)
    put_env([{"SSL_CERT_FILE", write!(folder, "authority.pem", pem)}])
    serve({200, [], "hello"}, [tls: tls] ++ options)
  end

  test "reads a body in each framing, and can stop after its first bytes" do
    for raw <- [
          "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello, and more",
          "HTTP/1.0 200 OK\r\n\r\nhello",
          "HTTP/1.1 103 Early Hints\r\nlink: x\r\n\r\nHTTP/1.1 200 OK\r\n\r\nhello",
          @chunked <> "2;note=1\r\nhe\r\n3\r\nllo\r\n0\r\ntrailer: 1\r\n\r\n"
        ] do
      url = serve({:raw, raw}).url
      assert {:ok, %{status: 200, body: "hello"}} = get(url)
      assert {:ok, %{body: "hello"}} = HTTP.request([url: url], {:at_most, 5})
      assert {:error, {:too_large, _}} = HTTP.request([url: url], {:at_most, 4})
      assert {:ok, %{body: "hel"}} = HTTP.request([url: url], {:first, 3})
    end

    url = serve({:endless, "HTTP/1.1 206 Partial\r\n\r\n", String.duplicate("ab", 999)}).url
    options = [url: url, headers: [{"Range", "bytes=0-"}]]
    assert {:ok, %{status: 206, body: "aba"}} = HTTP.request(options, {:first, 3})
    assert_received {:request, :GET, _, %{"range" => "bytes=0-"}}
  end

  test "a broken answer is an error that names the cause" do
    for {answer, expected} <- [
          {{:raw, ""}, "was cut"},
          {{:raw, "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhello"}, "was cut"},
          {{:raw, @chunked <> "5\r\nhello\r\n"}, "was cut"},
          {{:raw, @chunked <> "-5\r\nhello\r\n"}, "not valid HTTP"},
          {{:raw, "220 mail ready\r\n"}, "not valid HTTP"},
          {{:endless, "HTTP/1.1 200 OK\r\n", "name: value\r\n"}, "not valid HTTP"},
          {{:endless, "HTTP/1.1 200 OK\r\nname: ", String.duplicate("a", 999)}, "not valid HTTP"},
          {{302, [{"location", "ftp://127.0.0.1/a"}], ""}, "expected a URL"},
          {{302, [{"location", "http://127.0.0.1:99999/a"}], ""}, "expected a URL"}
        ] do
      assert {:error, message} = get(serve(answer).url)
      assert message =~ expected
    end
  end

  test "a line break in a header is refused, and a URL's password is sent but not shown" do
    server = serve({:raw, ""})
    assert {:error, message} = get(server.url, headers: [{"authorization", "secret\r\nx: y"}])
    assert message =~ ~s("authorization" holds a line break)
    refute_received {:request, _, _, _}

    assert {:error, message} = get("http://me:secret@127.0.0.1:#{server.port}/a?secret")
    refute message =~ "secret"
    assert_received {:request, :GET, "/a?secret", %{"authorization" => "Basic bWU6c2VjcmV0"}}
  end

  test "a certificate must name the host or the address", %{tmp_dir: folder} do
    named = serve_tls(folder, dNSName: ~c"localhost")
    assert {:ok, %{body: "hello"}} = get("https://localhost:#{named.port}")
    assert {:error, message} = get(named.url)
    assert message =~ "hostname_check_failed"

    numbered = serve_tls(folder, iPAddress: <<127, 0, 0, 1>>)
    assert {:ok, %{body: "hello"}} = get(numbered.url)

    other = serve_tls(folder, dNSName: ~c"other.test")
    assert {:error, message} = get("https://localhost:#{other.port}")
    assert message =~ "hostname_check_failed"
  end

  test "a self-signed server must be trusted, current and for this host", %{tmp_dir: folder} do
    serve_self_signed = fn names, options ->
      key = [key: {:namedCurve, :secp256r1}, digest: :sha256]
      names = [extensions: [{:Extension, {2, 5, 29, 17}, false, names}]]
      %{cert: der, key: key} = :public_key.pkix_test_root_cert(~c"me", names ++ key ++ options)
      pem = :public_key.pem_encode([{:Certificate, der, :not_encrypted}])
      put_env([{"SSL_CERT_FILE", write!(folder, "own.pem", pem)}])
      key = {:ECPrivateKey, :public_key.der_encode(:ECPrivateKey, key)}
      serve({200, [], "hello"}, tls: [cert: der, key: key])
    end

    named = serve_self_signed.([dNSName: ~c"localhost"], [])
    assert {:ok, %{body: "hello"}} = get("https://localhost:#{named.port}")
    assert {:error, message} = get(named.url)
    assert message =~ "hostname_check_failed"

    numbered = [iPAddress: <<127, 0, 0, 1>>]
    assert {:ok, %{body: "hello"}} = get(serve_self_signed.(numbered, []).url)
    assert {:error, _no_longer_trusted} = get("https://localhost:#{named.port}")
    expired = serve_self_signed.(numbered, validity: {{2020, 1, 1}, {2020, 1, 2}})
    assert {:error, message} = get(expired.url)
    assert message =~ "expired"
  end

  test "a gzipped body is unpacked within the limit" do
    packed = :zlib.gzip(String.duplicate("a", 100_000))
    url = serve({200, [{"content-encoding", "gzip"}], packed}).url
    assert {:ok, %{body: body}} = HTTP.request([url: url], {:at_most, 100_000})
    assert byte_size(body) == 100_000
    assert_received {:request, :GET, _, %{"accept-encoding" => "identity"}}
    assert {:error, {:too_large, _}} = HTTP.request([url: url], {:at_most, 99_999})
    assert {:ok, %{body: ^packed}} = get(serve({200, [], packed}).url)

    cut = {200, [{"content-encoding", "gzip"}], binary_part(packed, 0, byte_size(packed) - 9)}
    assert {:error, {:cut, _}} = HTTP.request([url: serve(cut).url], :none)
  end

  test "SSL_CERT_DIR is trusted, and an empty SSL_CERT_FILE is unset", %{tmp_dir: folder} do
    server = serve_tls(folder, iPAddress: <<127, 0, 0, 1>>)
    write!(folder, "broken.pem", "-----BEGIN CERTIFICATE-----\n?")
    put_env([{"SSL_CERT_FILE", ""}])
    assert {:error, _} = get(server.url)
    put_env([{"SSL_CERT_DIR", "#{folder}/none:#{folder}"}])
    assert {:ok, %{body: "hello"}} = get(server.url)
  end

  @tag skip: @no_ipv6
  test "reaches a host that has only IPv6", %{tmp_dir: folder} do
    server = serve({200, [], "hello"}, ip: @ipv6)
    assert {:ok, %{body: "hello"}} = get(server.url)
    assert_received {:request, :GET, "/", %{"host" => "[::1]:" <> _}}

    assert {:ok, %{body: "hello"}} =
             get(serve_tls(folder, [iPAddress: <<1::128>>], ip: @ipv6).url)
  end

  test "a proxy gets its password, needs no scheme, and is dropped when unset" do
    target = serve({200, [], "direct"})
    proxy = serve({200, [], "proxied"})
    url = target.url <> "/file"
    put_env([{"HTTP_PROXY", ""}, {"http_proxy", "me:p%40ss@127.0.0.1:#{proxy.port}"}])
    assert {:ok, %{body: "proxied"}} = get(url)
    assert_received {:request, :GET, ^url, %{"proxy-authorization" => "Basic " <> login}}
    assert Base.decode64!(login) == "me:p@ss"

    put_env([{"no_proxy", "127.0.0.0/8"}])
    assert {:ok, %{body: "direct"}} = get(url)
    put_env([{"no_proxy", ""}, {"http_proxy", ""}])
    assert {:ok, %{body: "direct"}} = get(url)
    put_env([{"http_proxy", "socks5://127.0.0.1:#{proxy.port}"}])
    assert {:error, message} = get(url)
    assert message =~ "expected http_proxy to be"
  end

  test "a tunnel keeps the proxy's password and the token apart", %{tmp_dir: folder} do
    target = serve_tls(folder, dNSName: ~c"localhost")
    url = "https://localhost:#{target.port}"
    put_env([{"HTTPS_PROXY", "http://me:pass@127.0.0.1:#{serve({:tunnel, target.port}).port}"}])
    assert {:ok, %{body: "hello"}} = get(url, headers: [{"authorization", "token"}])
    assert_received {:request, :CONNECT, "localhost:" <> _, %{"proxy-authorization" => _} = outer}
    assert_received {:request, :GET, "/", %{"authorization" => "token"} = inner}
    refute is_map_key(outer, "authorization") or is_map_key(inner, "proxy-authorization")

    put_env([{"HTTPS_PROXY", ""}, {"HTTP_PROXY", serve({407, [], ""}).url}])
    assert {:error, message} = get(url)
    assert message =~ "status 407, at the proxy"
  end

  test "NO_PROXY takes its usual forms" do
    for {host, covering, others} <- [
          {"a.hub.test", ~w(* hub.test .hub.test *.hub.test A.Hub.Test hub.test:443 x,hub.test),
           ~w(ub.test hub.test:80 b.hub.test 10.0.0.0/8 , .)},
          {"hub.test", ["x , .hub.test"], ~w(a.hub.test)},
          {"10.1.2.3", ~w(10.1.2.3 10.1.2.3:443 10.0.0.0/8 10.1.*),
           ~w(2.3 10.1.2.30 10.2.0.0/16 10.0.0.0/99 ::/0)},
          {"[::1]", ~w(::1 [::1] [::1]:443 0:0:0:0:0:0:0:1 ::/64), ~w(::2 [::1]:80 0.0.0.0/0)}
        ],
        list <- covering ++ others do
      covered? = HTTP.NoProxy.covers?(list, URI.parse("https://#{host}"))
      assert {host, list, covered?} == {host, list, list in covering}
    end
  end
end
