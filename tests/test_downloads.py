import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import dgl_treelstm as dt
from dgl_treelstm.datasets import downloads


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Answer successive requests on loopback with these bodies, or status codes."""
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setenv("DGL_TREELSTM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.pop(0)
            if isinstance(answer, int):
                return self.send_error(answer)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

    def distribution(name, *given, lines=2):
        answers.extend(given)
        return downloads.Distribution(
            "set", {f"http://127.0.0.1:{server.server_port}/{name}": {"a.txt": lines}}
        )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield distribution
        server.shutdown()
    assert not answers


def archive(kind, member):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as file:
            file.writestr(member, "1\n2\n")
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as file:
            link, info = tarfile.TarInfo("a.txt"), tarfile.TarInfo(member)
            link.type, link.linkname, info.size = tarfile.SYMTYPE, "../outside", 4
            file.addfile(link)
            file.addfile(info, io.BytesIO(b"1\n2\n"))
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_retries_unpacks_safely_and_fetches_once(serve, tmp_path, kind):
    distribution = serve(f"set.{kind}", 503, archive(kind, "../../a.txt"))
    folder = distribution.folder(None)
    assert distribution.folder(None) == folder
    assert (
        [path.read_text() for path in tmp_path.rglob("a.txt")]
        == [(folder / "a.txt").read_text()]
        == ["1\n2\n"]
    )


@pytest.mark.parametrize(
    ("name", "answers", "message"),
    [
        ("a.txt", [b"1\n"], "has 1 lines, not 2"),
        ("a.txt", [404] * 3, "404"),
        ("a.txt", [500] * 3, "500"),
        ("a.zip", [b"<html>"], "not a zip"),
        ("a.zip", [archive("zip", "b")], "does not hold"),
    ],
)
def test_a_failure_says_which_files_to_put_where(serve, tmp_path, name, answers, message):
    with pytest.raises(dt.InputError, match=f"{message}.*Put these files in .*a.txt from http"):
        serve(name, *answers).folder(None)
    assert not list(tmp_path.rglob("a.txt"))


@pytest.mark.parametrize("name", ["geo", "atis", "un", "poj104"])
def test_a_dataset_that_is_fetched_by_hand_says_from_where(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(downloads, "_download", None)
    for data_dir in (None, tmp_path):
        with pytest.raises(dt.InputError, match=f"is missing.*DIR/{name} and pass.* from https"):
            getattr(dt.datasets, name)(data_dir)
