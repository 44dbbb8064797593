"""One script for each dataset. Run them as ``python -m pipelines.NAME --out DIR``."""
