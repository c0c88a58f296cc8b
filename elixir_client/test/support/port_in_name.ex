defmodule Pytok.PortInName do
  @moduledoc false
  # In place of epmd: a node listens on the port that its name ends with.

  def start_link, do: :ignore
  def register_node(_name, _port, _driver), do: {:ok, 1}
  def listen_port_please(name, _host), do: {:ok, port(name)}
  def port_please(name, _address), do: {:port, port(name), 6}
  defdelegate address_please(name, host, family), to: :erl_epmd

  defp port(name), do: "#{name}" |> String.replace(~r/\D/, "") |> String.to_integer()
end
