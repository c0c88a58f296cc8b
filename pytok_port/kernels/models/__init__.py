"""The models, which turn a word into tokens."""
