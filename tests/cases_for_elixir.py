"""Print random pipelines, and what the Python API gives for them, as msgpack.

elixir_client/test/random_pipelines_test.exs runs this with the number of seeds and the path of
T5's tokenizer.json. It needs no test dependency. test_random_pipelines.py holds the Python API to
the reference on the same pipelines and inputs.
"""

import json
import random
import sys

import msgpack
from support import pipelines

from pytok_port import Tokenizer, TokenizerError

COLUMNS = (
    "ids",
    "tokens",
    "offsets",
    "type_ids",
    "attention_mask",
    "special_tokens_mask",
    "word_ids",
    "sequence_ids",
    "n_sequences",
)
BY_TOKEN = ("token_to_sequence", "token_to_chars", "token_to_word")
BY_SEQUENCE = ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word")


def view(encoding, rng):
    """An encoding's columns, look-ups at random places, and overflow."""
    calls = []
    for token in (0, rng.randint(0, len(encoding)), len(encoding), len(encoding) + 1):
        calls += [(name, [token]) for name in BY_TOKEN]
    for sequence_id in (0, 1):
        for place in (0, rng.randrange(4), rng.randrange(30)):
            calls += [(name, [place, sequence_id]) for name in BY_SEQUENCE]
    return {
        "columns": {name: getattr(encoding, name) for name in COLUMNS},
        "lookups": [(name, places, getattr(encoding, name)(*places)) for name, places in calls],
        "overflowing": [view(window, rng) for window in encoding.overflowing],
    }


def batch(tokenizer, inputs, special, rng):
    items = [texts if len(texts) == 2 else texts[0] for texts in inputs]
    counts = [tokenizer.count(item, add_special_tokens=special) for item in items]
    case = {"inputs": items, "special": special, "counts": counts}
    try:
        encodings = tokenizer.encode_batch(items, add_special_tokens=special)
    except TokenizerError as error:
        return case | {"error": str(error)}
    ids = [encoding.ids for encoding in encodings]
    return case | {
        "encodings": [view(encoding, rng) for encoding in encodings],
        "decoded": [
            (skip, tokenizer.decode_batch(ids, skip_special_tokens=skip)) for skip in (True, False)
        ],
    }


def pipeline(seed):
    rng = random.Random(seed)
    document = json.dumps(pipelines.document(rng))
    tokenizer = Tokenizer.from_buffer(document)
    inputs = list(pipelines.inputs(rng))
    batches = [batch(tokenizer, [texts], special, rng) for texts, special in inputs[:5]]
    batches.append(batch(tokenizer, [texts for texts, _ in inputs[5:8]], inputs[5][1], rng))
    return {"seed": seed, "json": document, "batches": batches}


if __name__ == "__main__":
    charsmap = pipelines.read_charsmap(sys.argv[2])
    pipelines.charsmap = lambda: charsmap
    sys.stdout.buffer.write(msgpack.packb([pipeline(seed) for seed in range(int(sys.argv[1]))]))
