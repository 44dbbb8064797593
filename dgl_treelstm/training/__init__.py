"""From data to a trained model. Start reading at ``fitting.py``."""
