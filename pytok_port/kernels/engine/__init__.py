"""The stages put together: from text to packed tokens, and from ids to text."""
