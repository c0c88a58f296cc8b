"""The cache from words to tokens, and the split points that make words repeat more often."""
