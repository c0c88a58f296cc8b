"""The cache from words to tokens, and the cuts that make words repeat more often."""
