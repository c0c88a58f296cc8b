"""The padding setting of tokenizer.json."""

from pytok_port.components.definition import Component, Fields


class Padding(Component):
    def __init__(self, data: object, path: str = "padding") -> None:
        super().__init__(fields := Fields(data, path))
        self.fixed: int | None = None
        if isinstance(fields.data.get("strategy"), dict):
            self.fixed = Fields(fields.get("strategy", dict), f"{path}.strategy").get("Fixed", int)
        else:
            fields.choice("strategy", ("BatchLongest",), "BatchLongest")
        self.on_left = fields.choice("direction", ("Left", "Right"), "Right") == "Left"
        self.multiple = fields.optional("pad_to_multiple_of", int) or 1
        self.id = fields.get("pad_id", int, 0)
        self.type_id = fields.get("pad_type_id", int, 0)
        self.token = fields.get("pad_token", str, "[PAD]")

    def target(self, longest: int) -> int:
        """The length to pad to in a batch whose longest encoding is this long."""
        length = longest if self.fixed is None else self.fixed
        return length + -length % self.multiple
