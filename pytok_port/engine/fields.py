"""The top-level fields of tokenizer.json, which are also the parts that a worker is sent."""

from collections.abc import Callable
from typing import Any

from pytok_port.components.models import write_model
from pytok_port.components.normalizers import read_normalizer
from pytok_port.components.padding import Padding
from pytok_port.components.piece_decoder import read_any_decoder
from pytok_port.components.post_processors import read_post_processor
from pytok_port.components.pre_tokenizers import read_pre_tokenizer
from pytok_port.components.truncation import Truncation
from pytok_port.engine import Engine
from pytok_port.limits import Limits, check_limit

COMPONENT_READERS: dict[str, Callable[[Any], Any]] = {
    "truncation": Truncation,
    "padding": Padding,
    "normalizer": read_normalizer,
    "pre_tokenizer": read_pre_tokenizer,
    "post_processor": read_post_processor,
    "decoder": read_any_decoder,
}


def read_component(name: str, definition: object, limits: Limits) -> Any:
    """Build the component that a top-level field of tokenizer.json defines, if it is not null."""
    if definition is None:
        return None
    check_depth(definition, name, limits)
    return COMPONENT_READERS[name](definition)


def check_depth(value: object, name: str, limits: Limits) -> None:
    """Raise `LimitError` if a field's JSON is nested deeper than `max_json_depth`."""
    depth, level = 1, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        check_limit(limits, "max_json_depth", depth := depth + 1, f"the nesting of {name}")
        level = [
            x for item in containers for x in (item.values() if isinstance(item, dict) else item)
        ]


def field_definition(engine: Engine, name: str) -> Any:
    """The value of a top-level field of tokenizer.json."""
    if name == "model":
        return write_model(engine.pipeline.model)
    component = getattr(engine if hasattr(engine, name) else engine.pipeline, name)
    return component and component.definition
