"""The stages before the model: added tokens, normalizers and pre-tokenizers."""
