defmodule Pytok.Load.Name do
  @moduledoc false
  # What a source's name stands for. Python has the same rule, and tests/both_sides.json has cases.

  alias Pytok.Load.Tiktoken

  @doc "What a name stands for if no file or folder has that name."
  @spec kind(String.t()) :: :path | :openai | :hub
  def kind(name) do
    cond do
      Path.extname(name) in ~w(.json .model .tiktoken .gguf .txt) -> :path
      openai?(name) -> :openai
      name =~ ~r/\A\w[\w.-]*(\/\w[\w.-]*)?\z/ -> :hub
      true -> :path
    end
  end

  # "gpt2" is an encoding too, but its repository has the same ids and also a config.
  defp openai?(name) do
    encoding = not String.contains?(name, "/") and Tiktoken.infer(name)

    is_binary(encoding) and name != "gpt2" and
      (name == encoding or not String.ends_with?(name, encoding))
  end
end
