"""Phrase structure: from dependencies to Penn-style phrases, and from those to binary trees."""
