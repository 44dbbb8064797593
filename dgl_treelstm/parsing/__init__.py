"""Text to trees, with spaCy."""
