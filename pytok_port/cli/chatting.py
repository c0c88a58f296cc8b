"""The commands for chat templates."""

import importlib.util
import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from pytok_port.chat import Conversation
from pytok_port.chats import Chat
from pytok_port.cli import chat_parity, inputs, sample_chats
from pytok_port.cli.output import print_json, warn
from pytok_port.cli.tokenizing import print_tokens
from pytok_port.components.definition import checked
from pytok_port.errors import TokenizerError
from pytok_port.sources.file import Source
from pytok_port.tokenizer import Tokenizer

Jinja = Annotated[Path | None, typer.Option(help="A template's file, in place of the model's.")]
TemplateName = Annotated[str | None, typer.Option(help="One of the model's templates.")]
Variables = Annotated[list[str] | None, typer.Option("--set", help="NAME=JSON, for the template.")]

# The last two are vLLM's additions to OpenAI's request.
_BODY_OPTIONS = ("tools", "documents", "add_generation_prompt", "continue_final_message")


def text_of(file: Path | None) -> str | None:
    return inputs.read_texts([file])[0][1] if file else None


def _read_chat(name: str, text: str) -> tuple[Any, dict[str, Any]]:
    """A list of messages, or an object that has them as the body of a chat request does."""
    source = Source(text.encode(), name)
    with source.naming_errors():
        match source.json():
            case list(messages):
                return messages, {}
            case {"messages": messages} as body:
                options = {key: body[key] for key in _BODY_OPTIONS if body.get(key) is not None}
                variables = body.get("chat_template_kwargs") or {}
                return messages, options | {
                    "variables": checked(variables, dict, "chat_template_kwargs")
                }
        raise TokenizerError('expected a list of messages, or an object with "messages"')


def read_variables(assignments: list[str] | None) -> dict[str, Any]:
    return dict(map(_variable, assignments or ()))


def _variable(assignment: str) -> tuple[str, Any]:
    name, _, value = assignment.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        raise TokenizerError(
            f"--set {assignment}: expected NAME=JSON, such as thinking=false"
        ) from None


def chat(
    tokenizer: inputs.Name,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Chats in JSON. Standard input if none.")
    ] = None,
    text: Annotated[
        str | None, typer.Option("--text", "-t", help="One message from the user.")
    ] = None,
    generation_prompt: Annotated[bool, typer.Option(help="Open the assistant's turn.")] = False,
    template: TemplateName = None,
    jinja: Jinja = None,
    variables: Variables = None,
    adapt: Annotated[bool, typer.Option(help="Fit the messages' form to the template.")] = True,
    ids: Annotated[bool, typer.Option("--ids", help="Put each token's id after it.")] = False,
    as_json: inputs.AsJson = False,
) -> None:
    """Print a conversation's prompt, token by token."""
    loaded, assigned = Tokenizer.load(tokenizer), read_variables(variables)
    options: dict[str, Any] = {
        "template": template,
        "jinja": text_of(jinja),
        "adapt": adapt,
        "now": datetime.now(),
    }
    for name, content in inputs.read_texts(files, text):
        alone = [{"role": "user", "content": content}]
        messages, extras = _read_chat(name, content) if text is None else (alone, {})
        # The command line's own flags win over a request's.
        given = extras | options | {"variables": extras.get("variables", {}) | assigned}
        given |= {"add_generation_prompt": True} if generation_prompt else {}
        conversation = Conversation(loaded._engine, loaded._engine.config, messages, given)
        prompt = conversation.render()
        for loss in conversation.losses:
            warn(loss if name == "-" else f"{name}: {loss}")
        encoding = Chat(loaded).encode(messages, **given, on_loss="ignore")
        if as_json:
            print_json({"text": prompt, "ids": encoding.ids, "tokens": encoding.tokens})
        else:
            print_tokens(prompt, encoding, ids=ids)


def chat_parity_command(
    model: Annotated[str, typer.Argument(help="A model's folder, or a name on the Hub.")],
    files: Annotated[list[Path] | None, typer.Argument(help="More chats, in JSON.")] = None,
    jinja: Jinja = None,
    as_json: inputs.AsJson = False,
) -> None:
    """Check a model's chats against transformers: text, ids, masks and refusals."""
    if importlib.util.find_spec("transformers") is None:
        raise TokenizerError("this needs the reference: pip install transformers==5.27.1")
    from transformers import TokenizersBackend  # noqa: PLC0415 - a test oracle, and no dependency

    tokenizer, source = Tokenizer.load(model), text_of(jinja)
    if source is None and not tokenizer.config["chat_templates"]:
        raise TokenizerError(f"{model} has no chat template; give one with --jinja")
    try:
        reference = TokenizersBackend.from_pretrained(model)
    except Exception as error:  # noqa: BLE001 - all that it raises
        raise TokenizerError(f"the reference can't load {model}: {error}") from None
    own = (
        [(name, *_read_chat(name, text)) for name, text in inputs.read_texts(files)]
        if files
        else []
    )
    cases, ours = [*sample_chats.cases(), *own], Chat(tokenizer)
    found = {
        name: list(chat_parity.differences(ours, reference, messages, options | {"jinja": source}))
        for name, messages, options in cases
    }
    found = {name: kinds for name, kinds in found.items() if kinds}
    if as_json:
        print_json({"cases": len(cases), "differences": found})
    else:
        listed = "; ".join(f"{' and '.join(kinds)} in {name!r}" for name, kinds in found.items())
        print(f"{len(cases)} chats, {listed or 'no differences'}")
    raise typer.Exit(int(bool(found)))
