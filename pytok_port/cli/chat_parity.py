"""Comparing a chat with transformers' `apply_chat_template`."""

from collections.abc import Iterator
from typing import Any

from pytok_port.chats import Chat
from pytok_port.errors import TokenizerError


def differences(
    ours: Chat, reference: Any, messages: list[Any], options: dict[str, Any]
) -> Iterator[str]:
    """What differs of the text, the ids, the assistant's mask, and whether the chat is refused."""
    theirs = {name: value for name, value in options.items() if name not in ("variables", "jinja")}
    theirs |= options.get("variables", {}) | {"chat_template": options.get("jinja")}
    options = options | {"adapt": False, "on_loss": "ignore"}
    try:
        expected = reference.apply_chat_template(messages, tokenize=False, **theirs)
    except Exception:  # noqa: BLE001 - a template can raise anything
        expected = None
    try:
        text = ours.render(messages, **options)
    except TokenizerError:
        text = None
    if text is None or expected is None:
        if text != expected:
            yield "refusal" if text is None else "acceptance"
        return
    # A template that prints the seconds would differ by chance, so it is given a second try.
    if text != expected and ours.render(messages, **options) != reference.apply_chat_template(
        messages, tokenize=False, **theirs
    ):
        yield "text"
    source = reference.get_chat_template(options.get("jinja"), options.get("tools"))
    masked = "endgeneration" in source and not options.get("continue_final_message")
    encoded = reference.apply_chat_template(messages, return_assistant_tokens_mask=masked, **theirs)
    if ours.encode(messages, **options).ids != encoded["input_ids"]:
        yield "ids"
    elif masked and ours.encode_with_mask(messages, **options)[1] != encoded["assistant_masks"]:
        yield "mask"
