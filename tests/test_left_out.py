"""What reading leaves out of trees is known afterwards, and may not be all that they said."""

import json

import pytest

from dgl_treelstm.reading.columns import Needs
from dgl_treelstm.reading.settings import ReadingSettings
from dgl_treelstm.reading.sources import open_source

ROWS = [("a", 1, "scan"), ("b", 2, "scan"), ("a", 3, "join")]


def markup(label, number, op):
    return f'<p label="{label}" made="{number}"><r NodeId="{number}" op="{op}">x</r></p>'


def nested(label, number, op):
    child = {"tag": "r", "word": "x", "node_id": number, "how": op}
    return {"tag": "p", "label": label, "made": number, "children": [child]}


FILES = {
    "a.xml": "\n".join(markup(*row) for row in ROWS),
    "a.tsv": "label\ttree\n" + "\n".join(f"{row[0]}\t{markup(*row)}" for row in ROWS),
    "a.jsonl": "\n".join(json.dumps(nested(*row)) for row in ROWS),
    "a.csv": "id,parent,tag,label,how\n"
    + "".join(f"p{n},,p,{label},\nr{n},p{n},r,,{op}\n" for label, n, op in ROWS),
}


@pytest.mark.parametrize("name", [*FILES, "python"])
def test_a_digest_covers_left_out_values_but_no_label_or_id(tmp_path, name):
    data = [nested(*row) for row in ROWS]
    if name in FILES:
        (data := tmp_path / name).write_text(FILES[name])
    settings = ReadingSettings(format="nodes" if name == "a.csv" else "auto")
    source = open_source(data, Needs(target="label"), settings)
    items = iter(source.read())
    first = next(items)
    assert {"op", "how"} & set(source.unread_keys)
    second, third = items
    assert first.inputs[0].words == third.inputs[0].words
    assert first.digest == second.digest != third.digest
