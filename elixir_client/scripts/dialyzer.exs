# Runs Dialyzer on the app. Its table of OTP and Elixir is built once, and kept in _build.

apps = [:erts, :kernel, :stdlib, :crypto, :public_key, :elixir, :logger, :mix]
table = Path.join(Mix.Project.build_path(), "otp#{System.otp_release()}-#{System.version()}.plt")
folders = for app <- apps, do: Path.join(:code.lib_dir(app), "ebin")

dialyzer = fn args ->
  elixir = Path.join(:code.lib_dir(:elixir), "ebin")
  {_, status} = System.cmd("dialyzer", ["-pa", elixir | args], into: IO.stream())
  status
end

unless File.exists?(table),
  do: dialyzer.(["--build_plt", "--quiet", "--output_plt", table | folders])

System.halt(dialyzer.(["--quiet", "--plt", table, Mix.Project.compile_path()]))
