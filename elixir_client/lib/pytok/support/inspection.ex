defmodule Pytok.Support.Inspection do
  @moduledoc false

  import Inspect.Algebra

  @doc "`#Module<[name: value]>`. Names that are strings are shown as keys without becoming atoms."
  @spec doc(struct(), Enumerable.t(), Inspect.Opts.t()) :: Inspect.Algebra.t()
  def doc(%module{}, fields, opts) do
    field = fn {name, value}, opts -> concat("#{name}: ", to_doc(value, opts)) end

    concat([
      "##{inspect(module)}<",
      container_doc("[", Enum.to_list(fields), "]", opts, field),
      ">"
    ])
  end
end
