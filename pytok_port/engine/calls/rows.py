"""Inputs as the rows of a model's tensors, before they are padded."""

from array import array
from collections.abc import Sequence

from pytok_port.components.truncation import Truncation
from pytok_port.engine import Engine, footprint
from pytok_port.errors import TooLongError
from pytok_port.text.packed_tokens import Run

# The start, stop and type id of some tokens whose type id is not 0.
TypeSpan = tuple[int, int, int]
Row = tuple["array[int]", Sequence[TypeSpan]]


class Rows:
    """Makes each input's row, which is truncated but always keeps its special tokens."""

    def __init__(
        self, engine: Engine, truncation: Truncation | None, add_special_tokens: bool
    ) -> None:
        self._engine = engine
        self._truncation = truncation
        self._add_special_tokens = add_special_tokens
        layout = engine.layouts[1, add_special_tokens]
        typed = any(label.type_id for _, label, _ in layout.stretches)
        # With most models, one text's row is its ids with special ids before and after, all of type
        # 0. Then these are those special ids, and the encoder writes the row itself.
        self._around = layout.ids_between if len(layout.gaps) == 1 and not typed else None
        self._longest = truncation.max_length if truncation else float("inf")
        self._ids = engine.encoder.ids

    def row(self, texts: list[bytes]) -> Row:
        if self._around is None or len(texts) == 2:
            return self._laid_out(list(map(self._ids, texts)))
        before, after = self._around
        ids = self._ids(texts[0], before, after)
        if len(ids) <= self._longest:
            return ids, ()
        return self._laid_out([ids[len(before) // 4 : len(ids) - len(after) // 4]])

    def packed(self, texts: list[bytes]) -> bytes:
        """A row as it crosses the pipe: the number of type spans, those spans, and the ids."""
        ids, spans = self.row(texts)
        header = array("I", [len(spans), *(number for span in spans for number in span)])
        return (header + ids).tobytes()

    def _laid_out(self, sequences: "list[array[int]]") -> Row:
        layout = self._engine.layouts[len(sequences), self._add_special_tokens]
        if truncation := self._truncation:
            kept = truncation.kept(list(map(len, sequences)), layout.special_count)
            sequences = list(map(truncation.cut, sequences, kept))
        filling = {gap.position: sequences[gap.sequence] for gap in layout.gaps}
        length = layout.special_count + sum(map(len, filling.values()))
        if length > self._longest:
            raise TooLongError(
                f"max_length is {self._longest}, too short for an input"
                f" with its {layout.special_count} special tokens",
                tokens=length,
                max_tokens=self._longest,
            )
        footprint.check(self._engine.limits, 4 * length, "the ids")
        ids = array("I")
        spans = []
        for position, (run, label, _) in enumerate(layout.stretches):
            start = len(ids)
            ids.extend(filling[position] if position in filling else Run(run).ids)
            if label.type_id:
                spans.append((start, len(ids), label.type_id))
        return ids, spans
