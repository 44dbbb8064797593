"""Measurements of speed, scale and parse quality. Run each with ``python -m benchmarks.NAME``."""
