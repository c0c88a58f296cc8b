"""Serving tokenizers over frames of msgpack. docs/protocol.md describes the wire."""
