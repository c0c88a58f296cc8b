defmodule Pytok.Load.HTTP.Certificates do
  @moduledoc false
  # Whom TLS trusts: `SSL_CERT_FILE` or else the system's authorities, and those of `SSL_CERT_DIR`.

  alias Pytok.Load.{Env, HTTP}

  @spec tls_options(String.t()) :: {:ok, keyword()} | HTTP.error()
  def tls_options(host) do
    file = Env.get("SSL_CERT_FILE")

    case Enum.uniq(if(file, do: in_file(file), else: of_system()) ++ in_folders()) do
      [] when file != nil ->
        {:error, {:failed, "no CA certificates could be read from #{file} (SSL_CERT_FILE)"}}

      [] ->
        {:error, {:failed, "no CA certificates; install ca-certificates or set SSL_CERT_FILE"}}

      authorities ->
        verify = [verify: :verify_peer, verify_fun: {&verify/3, {identity(host), authorities}}]
        {:ok, verify ++ [depth: 5, cacerts: authorities] ++ server_name(identity(host))}
    end
  end

  defp identity(host) do
    case :inet.parse_strict_address(String.to_charlist(host)) do
      {:ok, address} -> [ip: address]
      {:error, _} -> [dns_id: String.to_charlist(host)]
    end
  end

  # TLS forbids an IP address as the server name. Without a server name `:ssl` doesn't check the
  # host, so `verify/3` does.
  defp server_name(ip: _address), do: [server_name_indication: :disable]

  defp server_name(dns_id: name),
    do: [server_name_indication: name, customize_hostname_check: wildcards()]

  defp wildcards, do: [match_fun: :public_key.pkix_verify_hostname_match_fun(:https)]

  # `:ssl` reports a self-signed certificate as bad even if it is trusted. If we accept it, `:ssl`
  # may check no more, so its dates, signature and host are checked here.
  defp verify(certificate, {:bad_cert, :selfsigned_peer} = reason, {_, authorities} = state) do
    trusted = for authority <- authorities, do: with({:cert, der, _} <- authority, do: der)

    with der when der != nil <- Enum.find(trusted, &same?(&1, certificate)),
         {:ok, _} <- :public_key.pkix_path_validation(der, [der], []) do
      verify(certificate, :valid_peer, state)
    else
      nil -> {:fail, reason}
      {:error, expired_or_forged} -> {:fail, expired_or_forged}
    end
  end

  defp verify(_certificate, {:bad_cert, _} = reason, _state), do: {:fail, reason}
  defp verify(_certificate, {:extension, _}, state), do: {:unknown, state}
  defp verify(_certificate, :valid, state), do: {:valid, state}

  defp verify(certificate, :valid_peer, {identity, _authorities} = state) do
    if :public_key.pkix_verify_hostname(certificate, identity, wildcards()),
      do: {:valid, state},
      else: {:fail, {:bad_cert, :hostname_check_failed}}
  end

  defp same?(der, certificate) do
    :public_key.pkix_decode_cert(der, :otp) == certificate
  rescue
    # A file may hold a broken certificate.
    _ -> false
  end

  defp of_system do
    :public_key.cacerts_get()
  rescue
    # It raises on a system that has none.
    _ -> []
  end

  defp in_folders do
    for folder <- String.split(Env.get("SSL_CERT_DIR") || "", ":", trim: true),
        {:ok, names} <- [File.ls(folder)],
        name <- names,
        certificate <- in_file(Path.join(folder, name)),
        do: certificate
  end

  defp in_file(path) do
    pem = path |> File.read!() |> String.trim_leading("\uFEFF")
    for {:Certificate, der, :not_encrypted} <- :public_key.pem_decode(pem), do: der
  rescue
    # A folder of certificates also holds subfolders, broken links and other files.
    _ -> []
  end
end
