"""What the tests of the fused engine share."""

from dgl_treelstm.compiler import engine


def forget_checks():
    """The next fused sweep is checked, as in a new process."""
    engine._PASSED.clear()
    engine._sweep_for.cache_clear()
