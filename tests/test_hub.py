"""Encoders from a model hub, which a server on the loopback address plays."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.vectors.encoder_files import EncoderFiles

from .helpers import process_options, python

transformers = pytest.importorskip("transformers")

COMMIT = "5" * 40
SCRIPT = """
import dgl_treelstm as dt
from dgl_treelstm.data.vectors.encoder_files import EncoderFiles

for name in ("some/safe", "some/pickled"):
    files = EncoderFiles(name)
    try:
        print(files.signature, type(files.pretrained()).__name__, files.tokenizer().is_fast)
    except dt.SetupError as error:
        print(error)
"""


@pytest.fixture
def hub(tmp_path):
    """Serves ``some/NAME`` from the folder ``NAME``. Gives its address, paths and user agents."""
    asked, agents = [], set()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            agents.add(self.headers["User-Agent"])
            parts = self.path.split("/")
            path = tmp_path / parts[2] / parts[-1]
            found = "resolve" in parts and path.is_file()
            content = path.read_bytes() if found else b""
            self.send_response(200 if found else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            if not found:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked, agents
        server.shutdown()


@pytest.mark.slow
def test_only_the_recorded_commit_is_read_and_no_conversion_is_asked_for(hub, tmp_path):
    from . import tiny_encoders

    address, asked, agents = hub
    for name in ("safe", "pickled"):
        tiny_encoders.write("bert", tmp_path / name)
    (tmp_path / "pickled/model.safetensors").rename(tmp_path / "pickled/pytorch_model.bin")
    env = {key: value for key, value in process_options()["env"].items() if "HF_" not in key}
    env |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "NO_PROXY": "127.0.0.1"}
    done = python("-c", SCRIPT, env=env)
    assert done.returncode == 0, done.stderr
    assert any("telemetry/off" in agent for agent in agents)
    # To look for a conversion, transformers first asks the API about the model.
    assert "/api/models/some/pickled" not in asked
    assert {path.split("/")[4] for path in asked if path.endswith(".safetensors")} == {COMMIT}
    safe, pickled = done.stdout.splitlines()
    assert safe == f"hf:some/safe@{COMMIT[:16]} BertModel True"
    assert "cannot use some/pickled" in pickled and "safetensors" in pickled


def test_a_torch_too_old_for_transformers_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("transformers.is_torch_available", lambda: False)
    with pytest.raises(dt.SetupError, match=r"needs a later torch.*transformers\[torch\]"):
        EncoderFiles(str(tmp_path)).tokenizer()


def test_the_programs_own_use_of_transformers_keeps_its_notes(tmp_path):
    from . import tiny_encoders

    tiny_encoders.write("bert", tmp_path)
    logging = transformers.logging
    logging.set_verbosity_warning()
    logging.enable_progress_bar()
    EncoderFiles(str(tmp_path)).pretrained()
    assert (logging.get_verbosity(), logging.is_progress_bar_enabled()) == (logging.WARNING, True)
