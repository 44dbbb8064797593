"""The command ``clones``: from a folder to a report of copied code.

``programs`` reads the folder, and ``parts`` gives each file and function the patterns that are the
untrained vector of ``retrieve``. ``starter`` says which do not count, ``likeness`` compares the
rest, and ``report`` makes groups of what is alike. None of it imports torch.
"""
