"""Tokenizers with the interfaces of other libraries, on the one engine."""
