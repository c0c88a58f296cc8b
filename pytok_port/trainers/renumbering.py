"""After training, making the post-processor and the padding name their tokens by the new ids."""

from dataclasses import replace

from pytok_port.components.added_tokens import read_new_tokens
from pytok_port.components.padding import Padding
from pytok_port.components.post_processors import read_post_processor
from pytok_port.engine import Engine
from pytok_port.engine.pipeline import Pipeline


def with_trained(engine: Engine, trained: Pipeline) -> Engine:
    """`engine` with the `trained` pipeline, and new ids in its post-processor and padding.

    A token that those two name, and that the pipeline lacks, is added as a special token.
    """

    def new_id(token: str, old_id: int) -> int:
        nonlocal trained
        if (found := _find(token, old_id, engine.pipeline, trained)) is not None:
            return found
        trained = trained.with_tokens(read_new_tokens([token], special=True), engine.limits)
        return trained.token_to_id(token) or 0

    processor, padding = engine.post_processor, engine.padding
    if processor:
        processor = read_post_processor(processor.renumbered(new_id))
    if padding:
        padding = Padding(padding.definition | {"pad_id": new_id(padding.token, padding.id)})
    # The stop ids of generation_config.json belong to the old vocabulary.
    config = engine.config and replace(engine.config, generation_config=None)
    return replace(
        engine, pipeline=trained, post_processor=processor, padding=padding, config=config
    )


def _find(token: str, old_id: int, old: Pipeline, new: Pipeline) -> int | None:
    if (token_id := new.token_to_id(token)) is not None:
        return token_id
    # The token may be a mere label, as when padding is given an id and keeps the default "[PAD]".
    if (meant := old.detokenizer.token_of(old_id)) is not None:
        return new.token_to_id(meant)
    # The old id had no token, so the caller chose it as the id that a trainer's special token would
    # get.
    added = new.added_tokens.by_id.get(old_id)
    return old_id if added and added.special else None
