import gc
import os

import pytest
import torch
from hypothesis import settings

from dgl_treelstm.engines import dispatch
from dgl_treelstm.tools.cli.main import main

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# With all our libraries loaded, frequent collections would take much of the time.
gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """A run's parallel workers share it, so that each kernel is compiled once."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("DGL_TREELSTM_CACHE", str(shared / "cache"))
        yield


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    """Tiny models gain nothing from threads. The tests of threading ask for more."""
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def said(caplog):
    """What has been logged, with nothing held back for having been said by an earlier test."""
    dispatch.report_once.cache_clear()
    with caplog.at_level("INFO", "dgl_treelstm"):
        yield lambda: [record.getMessage() for record in caplog.records]


@pytest.fixture
def cli(capsys):
    """Run a command in this process, check its exit code, and return what it printed."""

    def run(*arguments, code=0):
        capsys.readouterr()
        try:
            main([str(argument) for argument in arguments])
            ended = 0
        except SystemExit as stop:
            ended = stop.code
        printed = capsys.readouterr()
        assert ended == code, printed.err
        return printed

    return run
