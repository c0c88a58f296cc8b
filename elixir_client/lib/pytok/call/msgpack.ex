defmodule Pytok.Call.Msgpack do
  @moduledoc false
  # All of msgpack, but of its extensions only ours for long integers. Decoding makes no atoms,
  # and no binary that keeps the rest of the data alive.

  alias Pytok.Support.Binaries

  # A list's cell, and the header of a binary or a map.
  @cell_bytes 16
  @header_bytes 32
  # The tags of `bin` and `str`, by the bits of their size.
  @binary_tags [{[0xC4, 0xD9], 8}, {[0xC5, 0xDA], 16}, {[0xC6, 0xDB], 32}]

  # The type of our extension, whose data is a big-endian signed integer.
  @long_integer 1

  @statuses Map.new(~w(ok error missing progress hello fatal)a, &{Atom.to_string(&1), &1})

  @type status :: :ok | :error | :missing | :progress | :hello | :fatal | :unknown

  @doc """
  A binary is a `str` if it is UTF-8. `{:bin, data}` is always a `bin`, and is not scanned.
  `{:map, pairs}` is a map whose keys keep their order, and `{:str, text}` is text that is known
  to be UTF-8. `{:long, integer}` is the extension for an integer of any size.
  `{:packed_list, length, items}` is a list whose items are msgpack already.
  """
  @spec encode(term()) :: iodata()
  def encode({:bin, data}) when is_binary(data), do: [<<0xC6, byte_size(data)::32>>, data]
  def encode(nil), do: <<0xC0>>
  def encode(false), do: <<0xC2>>
  def encode(true), do: <<0xC3>>

  def encode(list) when is_list(list),
    do: [header(length(list), 16, 0x90, 0xDD) | encode_each(list)]

  def encode(atom) when is_atom(atom), do: str(Atom.to_string(atom))
  def encode(n) when n in -32..127, do: <<n>>
  def encode(n) when n in 0..0xFFFFFFFF, do: <<0xCE, n::32>>
  def encode(n) when n in 0..0xFFFFFFFFFFFFFFFF, do: <<0xCF, n::64>>
  def encode(n) when n in -0x8000000000000000..0, do: <<0xD3, n::64>>
  def encode(x) when is_float(x), do: <<0xCB, x::float>>

  def encode(text) when is_binary(text),
    do: if(String.valid?(text), do: str(text), else: encode({:bin, text}))

  def encode(map) when is_map(map) and not is_struct(map), do: encode({:map, Map.to_list(map)})

  def encode({:str, text}) when is_binary(text), do: str(text)

  def encode({:packed_list, length, items}), do: [header(length, 16, 0x90, 0xDD), items]

  def encode({:long, n}) when is_integer(n) do
    size = byte_size(:binary.encode_unsigned(abs(n))) + 1
    <<0xC9, size::32, @long_integer, n::signed-size(size)-unit(8)>>
  end

  def encode({:map, pairs}) when is_list(pairs) do
    [
      header(length(pairs), 16, 0x80, 0xDF)
      | for({key, value} <- pairs, do: [encode(key), encode(value)])
    ]
  end

  def encode(other), do: raise(ArgumentError, "can't send #{inspect(other)} to a tokenizer")

  @spec pack(term()) :: binary()
  def pack(term), do: term |> encode() |> IO.iodata_to_binary()

  defp encode_each([item | rest]), do: [encode(item) | encode_each(rest)]
  defp encode_each([]), do: []

  defp str(text), do: [header(byte_size(text), 32, 0xA0, 0xDB), text]

  defp header(size, small, base, _long) when size < small, do: base + size
  defp header(size, _small, _base, long), do: <<long, size::32>>

  @spec decode(binary()) :: {:ok, term()} | :error
  def decode(data) do
    case take(data) do
      {value, <<>>} -> {:ok, value}
      _ -> :error
    end
  catch
    :malformed -> :error
  end

  @spec decode!(binary()) :: term()
  def decode!(data) do
    case decode(data) do
      {:ok, value} -> value
      :error -> raise ArgumentError, "not msgpack"
    end
  end

  @doc "About how many bytes the decoded terms would take. It builds none of them."
  @spec decoded_size(binary()) :: non_neg_integer()
  def decoded_size(data), do: weigh(data, 0)

  # A container's items follow its header, so one flat pass meets every value.
  defp weigh(<<>>, total), do: total

  defp weigh(<<0b101::3, size::5, _::binary-size(size), rest::binary>>, total),
    do: weigh(rest, total + @cell_bytes + @header_bytes + size)

  defp weigh(<<0b1000::4, _size::4, rest::binary>>, total),
    do: weigh(rest, total + @cell_bytes + @header_bytes)

  for {tags, bits} <- @binary_tags, tag <- tags do
    defp weigh(<<unquote(tag), size::unquote(bits), _::binary-size(size), rest::binary>>, total),
      do: weigh(rest, total + @cell_bytes + @header_bytes + size)
  end

  # Numbers, and the headers of long lists and maps, by the bits that follow their tag.
  for {tags, bits} <- [
        {[0xCC, 0xD0], 8},
        {[0xCD, 0xD1, 0xDC, 0xDE], 16},
        {[0xCA, 0xCE, 0xD2, 0xDD, 0xDF], 32},
        {[0xCB, 0xCF, 0xD3], 64}
      ],
      tag <- tags do
    defp weigh(<<unquote(tag), _::unquote(bits), rest::binary>>, total),
      do: weigh(rest, total + @cell_bytes)
  end

  defp weigh(<<_tag, rest::binary>>, total), do: weigh(rest, total + @cell_bytes)

  @doc "The id and status of an answer, and its payload, which is left for the caller to decode."
  @spec open_answer(binary()) :: {term(), status(), binary()} | :error
  def open_answer(<<0x93, 0xCE, id::32, 0xA2, "ok", payload::binary>>), do: {id, :ok, payload}
  def open_answer(<<0x93, 0xCD, id::16, 0xA2, "ok", payload::binary>>), do: {id, :ok, payload}

  def open_answer(<<0x93, rest::binary>>) do
    {id, rest} = take(rest)
    {status, payload} = take(rest)
    {id, Map.get(@statuses, status, :unknown), payload}
  catch
    :malformed -> :error
  end

  def open_answer(_other), do: :error

  @doc "The length of the list that the data starts with, and the data from its first item on."
  @spec open_list(binary()) :: {non_neg_integer(), binary()}
  def open_list(<<tag, rest::binary>>) when tag in 0x90..0x9F, do: {tag - 0x90, rest}
  def open_list(<<0xDC, length::16, rest::binary>>), do: {length, rest}
  def open_list(<<0xDD, length::32, rest::binary>>), do: {length, rest}

  @doc "The first value and the data after it. Throws `:malformed`."
  @spec take(binary()) :: {term(), binary()}
  # Whole bytes are matched, as reading single bits is several times slower.
  def take(<<n, rest::binary>>) when n <= 0x7F, do: {n, rest}
  def take(<<tag, rest::binary>>) when tag in 0x90..0x9F, do: items(rest, tag - 0x90, [])
  def take(<<tag, rest::binary>>) when tag in 0x80..0x8F, do: pairs(rest, tag - 0x80, [])

  def take(<<tag, rest::binary>>) when tag in 0xA0..0xBF do
    size = tag - 0xA0

    case rest do
      <<text::binary-size(size), rest::binary>> -> {text, rest}
      _cut -> throw(:malformed)
    end
  end

  def take(<<tag, rest::binary>>) when tag >= 0xE0, do: {tag - 0x100, rest}
  def take(<<0xC0, rest::binary>>), do: {nil, rest}
  def take(<<0xC2, rest::binary>>), do: {false, rest}
  def take(<<0xC3, rest::binary>>), do: {true, rest}
  def take(<<0xCA, x::float-32, rest::binary>>), do: {x, rest}
  def take(<<0xCB, x::float-64, rest::binary>>), do: {x, rest}

  for {tags, bits} <- @binary_tags, tag <- tags do
    def take(<<unquote(tag), size::unquote(bits), data::binary-size(size), rest::binary>>),
      do: {Binaries.detach(data), rest}
  end

  for {bits, step} <- Enum.with_index([8, 16, 32, 64]) do
    def take(<<unquote(0xCC + step), n::unquote(bits), rest::binary>>), do: {n, rest}

    def take(<<unquote(0xD0 + step), n::signed-size(unquote(bits)), rest::binary>>),
      do: {n, rest}
  end

  for {tag, bits} <- [{0xC7, 8}, {0xC8, 16}, {0xC9, 32}] do
    def take(
          <<unquote(tag), size::unquote(bits), @long_integer, n::signed-size(size)-unit(8),
            rest::binary>>
        ),
        do: {n, rest}
  end

  def take(<<0xD8, @long_integer, n::signed-128, rest::binary>>), do: {n, rest}
  def take(<<0xDC, size::16, rest::binary>>), do: items(rest, size, [])
  def take(<<0xDD, size::32, rest::binary>>), do: items(rest, size, [])
  def take(<<0xDE, size::16, rest::binary>>), do: pairs(rest, size, [])
  def take(<<0xDF, size::32, rest::binary>>), do: pairs(rest, size, [])
  def take(_other), do: throw(:malformed)

  defp items(rest, 0, done), do: {:lists.reverse(done), rest}

  defp items(data, left, done) do
    {item, rest} = take(data)
    items(rest, left - 1, [item | done])
  end

  defp pairs(rest, 0, done), do: {done |> :lists.reverse() |> :maps.from_list(), rest}

  defp pairs(data, left, done) do
    {key, rest} = take(data)
    {value, rest} = take(rest)
    pairs(rest, left - 1, [{key, value} | done])
  end
end
