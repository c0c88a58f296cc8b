"""What saving a model's folder writes, and what it clears away."""

from pathlib import Path
from typing import NamedTuple

from pytok_port.engine import Engine
from pytok_port.formats import folder as folder_format
from pytok_port.formats.folder.tokenizer_config import TEMPLATE_FOLDER
from pytok_port.sources.file import PathLike, replace_file


class Plan(NamedTuple):
    # Each file's text, by its path in the folder.
    texts: dict[str, str]
    # Patterns of the files that an earlier save may have left. Loading would read them, so those
    # that this save doesn't write are deleted.
    replaced: list[str]
    warnings: list[str]


def plan(engine: Engine) -> Plan:
    texts, warnings = folder_format.write(engine)
    replaced = ["chat_template.jinja", f"{TEMPLATE_FOLDER}/*.jinja"]
    return Plan(texts, replaced, warnings)


def save(engine: Engine, folder: PathLike) -> list[str]:
    """Write the folder, and give the warnings."""
    texts, replaced, warnings = plan(engine)
    for path, text in texts.items():
        replace_file(Path(folder, path), text.encode())
    found = {path for pattern in replaced for path in Path(folder).glob(pattern)}
    for stale in found - {Path(folder, path) for path in texts}:
        stale.unlink()
    return warnings
