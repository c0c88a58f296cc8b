"""From ids to text, in one call. `engine.streaming` does it piece by piece."""
