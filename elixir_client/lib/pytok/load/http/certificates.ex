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
        {:ok, [verify: :verify_peer, depth: 5, cacerts: authorities] ++ identity(host)}
    end
  end

  defp identity(host) do
    name = String.to_charlist(host)

    case :inet.parse_strict_address(name) do
      {:ok, address} ->
        # An address may not be sent as a server name. Without one `:ssl` checks no name at all.
        [server_name_indication: :disable, verify_fun: {&verify_address/3, address}]

      {:error, _} ->
        match = :public_key.pkix_verify_hostname_match_fun(:https)
        [server_name_indication: name, customize_hostname_check: [match_fun: match]]
    end
  end

  defp verify_address(_certificate, {:bad_cert, _} = reason, _address), do: {:fail, reason}
  defp verify_address(_certificate, {:extension, _}, address), do: {:unknown, address}
  defp verify_address(_certificate, :valid, address), do: {:valid, address}

  defp verify_address(certificate, :valid_peer, address) do
    if :public_key.pkix_verify_hostname(certificate, ip: address),
      do: {:valid, address},
      else: {:fail, {:bad_cert, :hostname_check_failed}}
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
