"""A GGUF file's tokens: their kinds, their token roles, and which are added tokens."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from pytok_port.components.definition import Definition
from pytok_port.errors import TokenizerError
from pytok_port.formats.gguf.metadata import TOKENS, Metadata
from pytok_port.formats.sentencepiece.pieces import Kind

T = TypeVar("T")

PREFIX = "tokenizer.ggml."
# "seperator" is the format's own spelling.
_ROLE_KEYS = {
    "bos": PREFIX + "bos_token_id",
    "eos": PREFIX + "eos_token_id",
    "pad": PREFIX + "padding_token_id",
    "unk": PREFIX + "unknown_token_id",
    "sep": PREFIX + "seperator_token_id",
    "cls": PREFIX + "cls_token_id",
    "mask": PREFIX + "mask_token_id",
}
_ADDED_KINDS = {Kind.UNKNOWN, Kind.CONTROL, Kind.USER_DEFINED}
# Older converters gave these an ordinary kind. Like llama.cpp, we take them for control tokens.
_END_MARKERS = {
    *("<|endoftext|>", "<|end_of_text|>", "<|im_end|>", "<|end|>", "<|eot_id|>", "<|eom_id|>"),
    *("<end_of_turn>", "<end_of_utterance>", "<eos>", "<turn|>", "<EOT>"),
}
# The file doesn't say which tokens take the spaces beside them, so llama.cpp goes by these names.
_MASK_TAKES_SPACES = {
    *("jina-v2-de", "jina-v2-es", "jina-v2-code", "jina-bert-v3", "nomic-bert-moe", "modern-bert")
}
_PHI3_NAMES = ("phi-3", "phi3")
_PHI3_KEEPS_SPACES = ("<unk>", "<s>", "<|endoftext|>")


def per_token(metadata: Metadata, name: str, kind: type[T], count: int, *, default: T) -> list[T]:
    """An array with an item for each token."""
    items = metadata.array(PREFIX + name, kind) or [default] * count
    if len(items) < count:
        raise TokenizerError(f"{PREFIX}{name}: {len(items)} items for {count} tokens")
    return items[:count]


class Tokens:
    """`texts` and `kinds` are in the order of the ids."""

    def __init__(
        self,
        metadata: Metadata,
        default_ids: Mapping[str, int],
        rewrite: Callable[[str, int], str] | None,
    ) -> None:
        stored = metadata.array(TOKENS, str)
        if not stored:
            raise TokenizerError(f"{TOKENS}: missing")
        self.kinds = per_token(metadata, "token_type", int, len(stored), default=int(Kind.NORMAL))
        # An empty token only holds its id. It gets the name that llama.cpp gives it.
        self.texts = [text or f"[EMPTY_{token_id}]" for token_id, text in enumerate(stored)]
        if rewrite:
            self.texts = list(map(rewrite, self.texts, self.kinds))
        self.ids = {text: token_id for token_id, text in enumerate(self.texts)}
        if len(self.ids) < len(self.texts):
            first, text = next(e for e in enumerate(self.texts) if self.ids[e[1]] != e[0])
            raise TokenizerError(
                f"{TOKENS}: {text[:40]!r} has two ids, {first} and {self.ids[text]}"
            )
        self.by_role = self._roles(metadata, default_ids)

    def _roles(self, metadata: Metadata, default_ids: Mapping[str, int]) -> dict[str, str]:
        given = {role: metadata.optional(key, int) for role, key in _ROLE_KEYS.items()}
        if "cls" in default_ids and given["cls"] is None:
            # Newer files of the BERT family store this token as BOS.
            given["cls"] = given["bos"]
        # Published files write "none" as an id out of range, so that is no error.
        return {
            role: self.texts[token_id]
            for role, token_id in [*default_ids.items(), *given.items()]
            if token_id is not None and 0 <= token_id < len(self.texts)
        }

    def required(self, role: str) -> str:
        if role not in self.by_role:
            raise TokenizerError(f"{_ROLE_KEYS[role]}: missing, or not the id of a token")
        return self.by_role[role]

    def added(self, metadata: Metadata) -> list[Definition]:
        """The `added_tokens` of a tokenizer.json. All are looked for before normalizing."""
        names = {metadata.optional(key, str) for key in (PREFIX + "pre", "general.architecture")}
        mask = self.by_role.get("mask", "<mask>") if names & _MASK_TAKES_SPACES else None
        model_name = metadata.get("general.name", str, default="").lower()
        is_phi3 = any(name in model_name for name in _PHI3_NAMES)
        special = _END_MARKERS | {*self.by_role.values()}
        return [
            {
                "content": text,
                "special": kind != Kind.USER_DEFINED or text in special,
                "normalized": False,
                "lstrip": text == mask,
                "rstrip": is_phi3 and text not in _PHI3_KEEPS_SPACES,
            }
            for text, kind in zip(self.texts, self.kinds, strict=True)
            if kind in _ADDED_KINDS or text in _END_MARKERS
        ]
