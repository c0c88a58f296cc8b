"""What single calls need beyond encoding and decoding: arrays, batches, truncating and words."""
