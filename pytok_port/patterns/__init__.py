"""Patterns of tokenizer.json: parsed once, then run by `regex` or as an automaton."""
