from .initial_state import run_cell

__all__ = ["run_cell"]
