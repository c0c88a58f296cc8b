defmodule Pytok.Load.Saving do
  @moduledoc false
  # Writes a model's folder. A worker gives the files to write, and the patterns of those to remove.

  require Logger

  alias Pytok.Call.Result
  alias Pytok.Definition.Value
  alias Pytok.Load.Files

  @spec save(Tokenizers.Tokenizer.t(), String.t(), timeout() | nil) :: Result.t(String.t())
  def save(tokenizer, folder, timeout) do
    config = Map.delete(Value.config(tokenizer), "ids")
    arguments = [config | List.wrap(Value.generation_config(tokenizer))]

    with {:ok, [texts, replaced, warnings]} <-
           Value.call(tokenizer, :save_folder, arguments, timeout),
         {:ok, _} <- Result.collect(texts, fn {path, text} -> write(folder, path, text) end),
         stale = Enum.flat_map(replaced, &matching(folder, &1)) -- Map.keys(texts),
         {:ok, _} <- Result.collect(stale, &Files.remove(Path.join(folder, &1))) do
      for warning <- warnings, do: Logger.warning("#{folder}: #{warning}")
      {:ok, folder}
    end
  end

  defp write(folder, path, text) do
    path = Path.join(folder, path)
    with :ok <- Files.make_folder(Path.dirname(path)), do: Files.write(path, text)
  end

  # `Path.wildcard/1` would read the folder's own name as a pattern too.
  defp matching(folder, pattern) do
    for path <- :filelib.wildcard(to_charlist(pattern), to_charlist(folder)), do: to_string(path)
  end
end
