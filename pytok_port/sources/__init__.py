"""Where bytes come from. Nothing here knows what a tokenizer is."""
