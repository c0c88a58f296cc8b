"""What a model's other files say about its tokenizer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pytok_port.components.definition import Definition
from pytok_port.engine.pipeline import Pipeline

Side = Literal["left", "right"]
# The token roles that any model may have. A chat template can also use a model's own, such as
# "image".
ROLES = ("bos", "eos", "pad", "unk", "sep", "cls", "mask")


@dataclass(frozen=True, kw_only=True)
class Config:
    """Tokens are named by their text, so the config stays right when their ids change."""

    # The token that has each token role.
    tokens: Mapping[str, str] = field(default_factory=dict)
    max_length: int | None = None
    # Each template's source, by its name. A lone one is called "default".
    chat_templates: Mapping[str, str] = field(default_factory=dict)
    padding_side: Side = "right"
    truncation_side: Side = "right"
    # The text of generation_config.json. Only its stop ids count here, and saving keeps the rest.
    generation_config: str | None = None
    # What to tell the caller who loads the files. It is neither stored nor saved.
    load_warnings: tuple[str, ...] = field(default=(), compare=False)

    def special_tokens(self, pipeline: Pipeline) -> dict[str, tuple[str, int]]:
        """The token and id of each of `ROLES` that the pipeline has a token for."""
        named = {role: self.tokens[role] for role in ROLES if role in self.tokens}
        ids = {role: pipeline.token_to_id(token) for role, token in named.items()}
        return {role: (named[role], found) for role, found in ids.items() if found is not None}

    @property
    def definition(self) -> Definition:
        """The config as the wire and pickles hold it. `Config(**definition)` reads that.

        `generation_config` travels beside it, as a worker of version 0.2 refuses further keys.
        """
        return {
            "tokens": dict(self.tokens),
            "max_length": self.max_length,
            "chat_templates": dict(self.chat_templates),
            "padding_side": self.padding_side,
            "truncation_side": self.truncation_side,
        }
