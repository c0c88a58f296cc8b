"""The tokens in tokenizer_config.json, special_tokens_map.json and added_tokens.json.

A *role* here is a token role, such as "bos" or "pad".
"""

from collections.abc import Iterable, Mapping

from pytok_port.components.added_tokens import AddedToken
from pytok_port.components.definition import checked, refuse
from pytok_port.engine.pipeline import Pipeline
from pytok_port.formats.folder.config_file import ConfigFile
from pytok_port.limits import Limits

# Tokens that the vocabulary lacks get their ids in this order, and a model's own come after.
_ROLE_ORDER = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
_SUFFIX = "_token"


class ConfigTokens:
    """What the three files say. The caller passes the last two as empty if they are superseded."""

    def __init__(self, config: ConfigFile, token_map: ConfigFile, added: ConfigFile) -> None:
        # A role that a file sets to null is None here, which turns the family's default off.
        self.named = _named_tokens(config) | _named_tokens(token_map)
        self._unnamed = _unnamed_tokens(config, token_map)
        self._numbered = config.read("added_tokens_decoder", self._read_decoder)
        self._old_ids = {token: added.get(token, int) or 0 for token in added.data}

    def set_defaults(self, tokens: Mapping[str, AddedToken]) -> None:
        """Give a token to each role that the files don't speak of."""
        self.named = {**tokens, **self.named}

    @property
    def roles(self) -> dict[str, str]:
        return {role: token.content for role, token in self.named.items() if token}

    def added_to(self, pipeline: Pipeline, limits: Limits) -> Pipeline:
        """The pipeline with every token of the files as an added token."""
        roles = dict.fromkeys((*_ROLE_ORDER, *self.named))
        special = [*filter(None, map(self.named.get, roles)), *self._unnamed]
        numbered = self._numbered
        if numbered is None:
            numbered = self._old_tokens(special) | pipeline.added_tokens.by_id
        named = set(self.roles.values())
        tokens = {
            token.content: token._replace(special=token.special or token.content in named)
            for _, token in sorted(numbered.items())
        }
        for token in special:
            if token.content not in pipeline.added_tokens.by_content:
                tokens.setdefault(token.content, token)
        return pipeline.with_tokens(tokens.values(), limits)

    def _read_decoder(self, value: object, path: str) -> dict[int, AddedToken]:
        named = list(self.roles.values())
        tokens = {}
        for key, item in checked(value, dict, path).items():
            if not key.isdecimal() or len(key) > 10:
                refuse(path, "ids as its keys", key)
            entry = checked(item, dict, f"{path}.{key}") | {"id": int(key)}
            if entry.get("content") in named:
                # This is set before reading, as it decides the default of `normalized`.
                entry["special"] = True
            tokens[int(key)] = AddedToken.read(entry, f"{path}.{key}")
        return tokens

    def _old_tokens(self, special: Iterable[AddedToken]) -> dict[int, AddedToken]:
        contents = {token.content for token in special}
        entries = (
            {"id": token_id, "content": content, "special": content in contents}
            for content, token_id in self._old_ids.items()
        )
        tokens = (AddedToken.read(entry, "added_tokens.json") for entry in entries)
        return {token.id: token for token in tokens}


def read_special_token(value: object, path: str = "token") -> AddedToken:
    """A token is its text, or an object with the fields of an added token."""
    if not isinstance(value, str | dict):
        refuse(path, "a string, or an object with a content", value)
    entry = value if isinstance(value, dict) else {"content": value}
    return AddedToken.read(entry | {"special": True}, path)


def _named_tokens(file: ConfigFile) -> dict[str, AddedToken | None]:
    named = {}
    for field, value in file.data.items():
        role = field.removesuffix(_SUFFIX)
        # Options such as add_bos_token end in the same way as a model's own tokens.
        is_token = isinstance(value, str) or (isinstance(value, dict) and "content" in value)
        if role != field and (role in _ROLE_ORDER or is_token):
            token = file.read(field, read_special_token)
            named[role] = token if token and token.content else None
    if isinstance(file.data.get("extra_special_tokens"), dict):
        named |= file.read("extra_special_tokens", _read_own_tokens) or {}
    return named


def _read_own_tokens(entries: Mapping[str, object], path: str) -> dict[str, AddedToken]:
    return {
        name.removesuffix(_SUFFIX): read_special_token(value, f"{path}.{name}")
        for name, value in entries.items()
        if value is not None
    }


def _unnamed_tokens(config: ConfigFile, token_map: ConfigFile) -> list[AddedToken]:
    """The special tokens that have no token role.

    `additional_special_tokens` is their list's older name, which counts only without the newer one.
    """

    def newer(file: ConfigFile) -> list[AddedToken]:
        if isinstance(file.data.get("extra_special_tokens"), dict):
            return []
        return file.read("extra_special_tokens", _read_list) or []

    older = "additional_special_tokens"
    own = newer(config) or config.read(older, _read_list) or []
    return own + newer(token_map) or token_map.read(older, _read_list) or []


def _read_list(value: object, path: str) -> list[AddedToken]:
    items = checked(value, list, path)
    return [read_special_token(item, f"{path}[{index}]") for index, item in enumerate(items)]
