"""The grammar of a model's targets: which children each label may have, and how many.

``syntax.py`` reads a target as labels over their children. ``gathering.py`` learns the rules of
``rules.py`` from the training targets. ``automaton.py`` turns them into tables that mask a search,
and ``completion.py`` tells it whether a choice can still be finished within the limits.
"""
