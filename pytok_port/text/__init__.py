"""The forms that text and tokens take on their way through a tokenizer."""
