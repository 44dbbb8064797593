"""Training and testing models over seeds and folds: ``compare``, and what the pipelines run on.

An ``Experiment`` cuts the data into folds and makes a ``Trial`` for each model, seed and fold. A
pipeline reports one model's trials. ``compare`` runs those of several, the baselines among them,
and tests their differences.
"""
