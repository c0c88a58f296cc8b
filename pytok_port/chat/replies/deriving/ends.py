"""Finding what ends an assistant's turn: after an answer, and after its calls.

What follows a message may be more than the end of its turn. With Cohere's Command R7B:

    TEXT <|END_RESPONSE|> <|END_OF_TURN_TOKEN|> <|START_OF_TURN_TOKEN|> <|CHATBOT_TOKEN|>
         closes the text  ends the turn         a generation prompt, which is always added

The end of a turn is the first of these tags that doesn't also occur inside a reply. Among several,
one that is eos or occurs between other turns wins, and then one that follows a call too.
"""

from collections.abc import Collection

from pytok_port.chat.replies.deriving.atoms import Atoms, before, without_start
from pytok_port.chat.replies.deriving.samples import NUMBER, TEXT, Samples, opening
from pytok_port.chat.replies.syntax import Marker


class Ends:
    def __init__(self, samples: Samples, atoms: Atoms, header: Marker, eos: str | None) -> None:
        self._samples, self._atoms = samples, atoms
        self._after_answer = samples.answer.partition(TEXT)[2]
        bodies = [
            samples.answer.partition(TEXT)[0],
            samples.reasoned.partition(TEXT)[0].partition(str(NUMBER))[0],
            (samples.two_calls or samples.one_call).rpartition(str(NUMBER))[0],
        ]
        self._inner = {atom for body in bodies for atom in without_start(atoms.of(body), header)}
        self._of_other_turns = {*atoms.tags(header), eos}
        self.of_answer = self._of_answer()

    def _of_answer(self) -> str:
        atoms, after = self._atoms, self._after_answer
        if not after.strip():
            # The template leaves its last turn open, so the model stops at the next role's header.
            after = opening(self._samples.answer_to_next_question())
            return next(iter(atoms.tags(atoms.of(after))), after.rstrip())
        tags = atoms.tags(atoms.of(after))
        after_call = atoms.of(self._samples.one_call.rpartition(str(NUMBER))[2])

        def doubts(tag: str) -> tuple[bool, ...]:
            return tag in self._inner, tag not in self._of_other_turns, tag not in after_call

        return min(tags, key=doubts, default=after.strip())

    def pads_answer(self) -> bool:
        """Whether the template puts a line break between an answer and the end of its turn."""
        after = self._after_answer or self._samples.answer_to_next_question()
        return after[:1] == "\n"

    def closing_answer(self) -> Marker:
        """What stands between an answer's text and the end of its turn."""
        text = self._after_answer.partition(self.of_answer)[0] if self.of_answer else ""
        return self._atoms.of(text)

    def split_after_calls(self, text: str, inner: Collection[str]) -> tuple[Marker, str]:
        """Split the text after the last call into what closes the calls and what ends the turn.

        `inner` has the atoms of the call's opener, none of which can be the end.
        """
        atoms = self._atoms
        own, end, _ = text.partition(self.of_answer) if self.of_answer else (text, "", "")
        whole = atoms.of(own)
        closing = before(whole, (tag for tag in self._of_other_turns - self._inner if tag))
        if end or closing != whole:
            return closing, end or (atoms.tags(whole[len(closing) :])[0])
        last = [tag for tag in atoms.tags(closing[-1:]) if tag not in {*self._inner, *inner}]
        if self._after_answer.strip():
            return closing[: len(closing) - len(last)], "".join(last)
        # The template leaves its last turn open, so the model stops where the result begins.
        following = atoms.of(opening(self._samples.call_to_result()))
        if self.of_answer in following:
            return closing, self.of_answer
        later = [tag for tag in atoms.tags(following) if tag not in {*self._inner, *closing}]
        return closing, next(iter(later + last), "")
