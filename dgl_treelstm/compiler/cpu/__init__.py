"""Stages as machine code for this processor."""
