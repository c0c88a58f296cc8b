defmodule Pytok.Load.HTTP.NoProxy do
  @moduledoc false
  # The forms of `NO_PROXY`, which docs/hub.md lists.

  @spec covers?(String.t(), URI.t()) :: boolean()
  def covers?(list, uri) do
    host = uri.host |> String.downcase() |> String.trim_trailing(".")

    list
    |> String.downcase()
    |> String.split([",", " ", "\t"], trim: true)
    |> Enum.map(&split_port/1)
    |> Enum.any?(fn {pattern, port} -> port in [nil, uri.port] and matches?(pattern, host) end)
  end

  # The colons of an IPv6 address are no port, unless the address is in brackets.
  defp split_port(entry) do
    case Regex.run(~r/\A(\[.*\]|[^:]*):(\d+)\z/, entry) do
      [_, pattern, port] -> {pattern, String.to_integer(port)}
      nil -> {entry, nil}
    end
  end

  defp matches?(pattern, host) do
    [name | prefix_length] =
      pattern |> String.replace(["[", "]"], "") |> String.split("/", trim: false)

    cond do
      String.ends_with?(name, "*") -> String.starts_with?(host, String.trim_trailing(name, "*"))
      address = bits(host) -> in_network?(address, bits(name), prefix_length)
      true -> in_domain?(host, name |> String.trim_leading("*") |> String.trim("."))
    end
  end

  defp in_domain?(host, domain), do: host == domain or String.ends_with?(host, "." <> domain)

  defp in_network?(address, network, []), do: address == network

  defp in_network?(address, network, [length]) when bit_size(address) == bit_size(network) do
    case Integer.parse(length) do
      {size, ""} when size in 0..bit_size(address)//1 ->
        <<address::bitstring-size(size)>> == <<network::bitstring-size(size)>>

      _ ->
        false
    end
  end

  defp in_network?(_address, _network, _length), do: false

  defp bits(text) do
    with {:ok, address} <- :inet.parse_strict_address(:binary.bin_to_list(text)) do
      width = if tuple_size(address) == 4, do: 8, else: 16
      for part <- Tuple.to_list(address), into: <<>>, do: <<part::size(width)>>
    else
      _ -> nil
    end
  end
end
