"""Plain text within Markdown."""

import re


def escaped(text: str) -> str:
    """A flag becomes code, so that its hyphens do not become a dash."""
    plain = re.sub(r"([\\`*_<\[])", r"\\\1", " ".join(text.split()))
    return re.sub(r"--[a-z-]+", r"`\g<0>`", plain)
