[
  inputs: [
    "{mix,.formatter}.exs",
    "{lib,test,scripts}/**/*.{ex,exs}",
    "../bench/*.exs",
    "../tests/stored/*.exs"
  ]
]
