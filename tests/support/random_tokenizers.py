"""Tokenizers built from random pipelines, and helpers to compare them with the reference."""

import json
import random

from pytok_port import Tokenizer
from support import pipelines


def build(seed, **changes):
    rng = random.Random(seed)
    document = pipelines.document(rng) | changes
    return rng, document, Tokenizer.from_buffer(json.dumps(document))


def failure(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except BaseException as error:
        # The reference's panics are no `Exception`.
        if isinstance(error, KeyboardInterrupt):
            raise
        return error
    return None


def has_ambiguous_added_tokens(document, reference):
    """If tokens normalize to nothing or to the same, the reference's result is arbitrary."""
    if document["normalizer"] is None:
        return False
    contents = [token["content"] for token in document["added_tokens"] if token["normalized"]]
    normalized = set(map(reference.normalizer.normalize_str, contents)) - {""}
    return len(normalized) < len(contents)
