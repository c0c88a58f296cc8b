defmodule Pytok.Load.Hub.Status do
  @moduledoc false
  # What a response's status means.

  alias Pytok.Call.Result
  alias Pytok.Load.HTTP.Response
  alias Pytok.Load.Hub.Source
  alias Pytok.Load.Policy

  @typedoc """
  `:no_file`, `:no_revision` and `:no_repo` are 404s with the Hub's `x-error-code`. `:missing` is any
  other 404, which a captive portal may give too. `:not_found` is the 401 that the Hub gives for a
  repository that is private or doesn't exist.
  """
  @type cause ::
          :no_file
          | :no_revision
          | :no_repo
          | :missing
          | :not_found
          | :permission_denied
          | :unreachable
          | :invalid

  @doc "The error for a response that is not the file."
  @spec explain(Response.t(), Source.t(), boolean()) ::
          {:error, {cause(), String.t()} | {cause(), String.t(), Result.kind(), map()}}
  def explain(response, source, authorized?) do
    case {response.status, Response.header(response.headers, "x-error-code")} do
      {_, "GatedRepo"} ->
        message = "the repository is gated; accept its terms and set HF_TOKEN"
        Result.error(:permission_denied, message, %{status: response.status})

      {404, "EntryNotFound"} ->
        {:error, {:no_file, "resource not found"}}

      {404, "RevisionNotFound"} ->
        message = "#{source.repo} has no revision #{inspect(source.revision)}"
        Result.error(:no_revision, message, %{repo: source.repo, revision: source.revision})

      {404, "RepoNotFound"} ->
        {:error, {:no_repo, no_repo(source)}}

      {404, _} ->
        {:error, {:missing, "resource not found"}}

      {401, "RepoNotFound"} ->
        {:error, {:not_found, no_repo(source)}}

      {401, _} when not authorized? ->
        {:error, {:not_found, "resource not found or requires authentication"}}

      {denied, _} when denied in [401, 403] ->
        reason = Response.header(response.headers, "x-error-message")
        message = Enum.join(["access denied" | List.wrap(reason)], ": ")
        Result.error(:permission_denied, message, %{status: denied})

      {busy, _} when busy in [202, 407, 408, 429] or (busy >= 500 and busy != 501) ->
        failure(:unreachable, response, source)

      _ ->
        failure(:invalid, response, source)
    end
  end

  # The Hub answers alike for a missing repository and a private one, so say both.
  defp no_repo(source) do
    "the repository #{source.repo} was not found or requires authentication; " <>
      "check its spelling, or set HF_TOKEN to a token that can read it"
  end

  defp failure(cause, %{status: status} = response, source) do
    seconds = Policy.stated_wait(response.headers)

    message = [
      "download of pretrained file failed with status #{status}",
      if(seconds, do: ", which asks for a wait of #{seconds} s"),
      if(status == 429 && source.repo,
        do: "; try again then, or set HF_TOKEN for a higher rate limit"
      ),
      ". File: #{source.url}. Response: #{inspect(response.body, printable_limit: 200)}"
    ]

    {:error, {cause, Enum.join(message), :network, %{status: status}}}
  end

  @doc "Gives a load error the kind `:network`, for bytes that may be a proxy's page and not the file."
  @spec blame_network(result) :: result when result: var
  def blame_network({:error, {cause, message, :invalid_input, details}}),
    do: {:error, {cause, message, :network, details}}

  def blame_network(result), do: result
end
