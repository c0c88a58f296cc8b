"""Bounds on what one file or call may cost."""

from dataclasses import dataclass

from pytok_port.errors import LimitError

_MIB = 1024 * 1024
# Positions are 32 bits wide, and the kernels use the top bit as a flag.
_LARGEST_TEXT = 1024 * _MIB


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The largest input to accept. Anything larger raises `LimitError`, which names the limit.

    `max_text_bytes` bounds one text, `max_file_bytes` a tokenizer's file, and `max_json_depth` its
    nesting. `max_padded_length` is the length that a tokenizer may pad to, and `max_token_id` its
    highest id. `max_result_bytes` bounds the memory that one result is estimated to take.
    `max_render_ms` and `max_render_bytes` bound a chat template's time, and the size of a value
    that it makes. Both grow with the chat.
    """

    max_text_bytes: int = 64 * _MIB
    max_file_bytes: int = 256 * _MIB
    max_json_depth: int = 64
    max_padded_length: int = 2**20
    max_token_id: int = 2**21 - 1
    # A pickle that lacks a field reads the default from the class, so keep defaults plain values.
    max_result_bytes: int = 1024 * _MIB
    max_render_ms: int = 2000
    max_render_bytes: int = _MIB

    def __post_init__(self) -> None:
        if self.max_text_bytes > _LARGEST_TEXT:
            raise LimitError(
                f"max_text_bytes can be at most {_LARGEST_TEXT}",
                limit="max_text_bytes",
                value=self.max_text_bytes,
                max=_LARGEST_TEXT,
            )


DEFAULT_LIMITS = Limits()


def check_limit(limits: Limits, name: str, value: int, what: str) -> None:
    """Refuse `value` if it is over the limit `name`."""
    if value > (limit := getattr(limits, name)):
        raise LimitError(
            f"{what} is {value}, over the limit of {limit} ({name})",
            limit=name,
            value=value,
            max=limit,
        )
