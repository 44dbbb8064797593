"""Runs the command line as ``python -m dgl_treelstm``."""

from .tools.cli.main import main

if __name__ == "__main__":
    main()
