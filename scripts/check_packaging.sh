#!/usr/bin/env bash
# Installs the committed project as users would, and uses it outside the checkout, read-only.
# Too slow for CI; run it before a release. Needs micromamba.
#   scripts/check_packaging.sh [3.11] [3.12] [3.13] [3.14] [conda-dgl] [numba] [floors]    by default, all
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
unset PYTHONPATH DGLBACKEND
export PIP_ROOT_USER_ACTION=ignore DGL_TREELSTM_CACHE=$work/cache
export XDG_DATA_HOME=$work/data
cd "$work"

create() { micromamba create --yes --quiet --prefix "$work/$1" --channel conda-forge pip "${@:2}"; }

# Runs a command while the environment's folders cannot be written, by root either.
read_only() {
    local limits=()
    [ "$(id -u)" != 0 ] || limits=(setpriv --bounding-set=-dac_override)
    find "$work/$target/lib" -type d -exec chmod a-w {} +
    XDG_CACHE_HOME=$work/cache "${limits[@]}" "$@"
    find "$work/$target/lib" -type d -exec chmod u+w {} +
}

test_engines() {
    "$python" -m pip install --quiet pytest hypothesis
    (cd source && "$python" -m pytest --quiet tests/test_{as_dgl,engines,cells,tag_hyper}.py | tail -n 20)
}

cat >use.py <<'PYTHON'
import os

import dgl_treelstm as dt
import dgl
import torch

assert not os.access(dt.__path__[0], os.W_OK)
questions = dt.datasets.questions()
dt.fit("classify", questions, engine="prop_nodes", epochs=1, out="run", overwrite=True)
dt.explain(dt.load("run", engine="prop_nodes"), [questions[0][0]]).save("neurons.html")
batch = dt.batch(dt.random_trees(2))
cell = dt.cells.ChildSumTreeLSTMCell(input_width=2, hidden_width=2)
dt.trace(batch, cell, cell.initial_state(torch.ones(batch.num_nodes, 2))).save("trace.html")
print("trained and drew with DGL", dgl.__version__, "and torch", torch.__version__)
PYTHON

# The lowest version that pyproject.toml allows of each dependency for Python 3.11, but of those named.
floors() {
    "$python" - "$@" <<'PYTHON'
import re, sys, tomllib

project = tomllib.load(open("source/pyproject.toml", "rb"))["project"]
extras = [each for name, own in project["optional-dependencies"].items() if name not in ("all", "dev") for each in own]
for needed in project["dependencies"] + extras:
    found = re.match(r"([\w-]+)\S*?>=([\d.]+)", needed)
    if found and found[1] not in sys.argv and "3.12" not in needed.partition(";")[2]:
        print(f"{found[1]}=={found[2]}")
PYTHON
}

conda_dgl() {
    echo "== Python 3.11 with conda-forge's DGL"
    create conda-dgl python=3.11 dgl=2.3.0 torchdata=0.7.1 "pytorch=2.3.1=cpu*" spacy=3.8 click
    "$python" -m pip install --quiet ./source
    "$program" install-dgl
    test_engines
}

beside_numba() {
    echo "== Python 3.13 beside numba 0.61.2 and llvmlite 0.44, as Colab has them"
    create numba python=3.13 pytorch-cpu "numpy<2.3"
    "$python" -m pip install --quiet numba==0.61.2 llvmlite==0.44.0
    "$python" -m pip list --format=freeze >before
    "$python" -m pip install --quiet ./source
    "$program" install-dgl
    if "$python" -m pip list --format=freeze | grep --invert-match --fixed-strings --line-regexp --file=- before; then
        echo "installing replaced the packages above" >&2
        exit 1
    fi
    for first in numba dgl_treelstm; do  # They share one LLVM, so each gets to start it.
        "$python" - "$first" <<'PYTHON'
import sys

import numba
import numpy as np

import dgl_treelstm as dt


def use_numba():
    assert numba.njit(lambda x: (x * x).sum())(np.arange(4.0)) == 14


if sys.argv[1] == "numba":
    use_numba()
dt.fit("classify", dt.datasets.questions(), epochs=1)
use_numba()
PYTHON
    done
    "$program" doctor
}

lowest() {
    echo "== Python 3.11 with the lowest version of each dependency"
    create floors python=3.11 "pytorch=2.3.1=cpu*"
    # shellcheck disable=SC2046  # transformers needs later releases of several others.
    "$python" -m pip install --quiet ./source pytest hypothesis nltk $(floors torch transformers)
    "$program" demo >/dev/null
    local files=(tasks saving estimator workers vectors explanations daily_use outputs lines tables code downloads)
    (cd source && "$python" -m pytest --quiet $(printf 'tests/test_%s.py ' "${files[@]}") | tail -n 20)
    test_engines
}

git clone --quiet "$root" source
[ $# -gt 0 ] || set -- 3.11 3.12 3.13 3.14 conda-dgl numba floors
for target in "$@"; do
    python=$work/$target/bin/python program=$work/$target/bin/dgl-treelstm
    case $target in
        conda-dgl) conda_dgl; continue ;;
        numba) beside_numba; continue ;;
        floors) lowest; continue ;;
    esac
    create "$target" "python=$target" pytorch-cpu
    if [ ! -d dist ]; then  # The wheel is built from the sdist.
        "$python" -m pip install --quiet build
        "$python" -m build --outdir dist source >/dev/null
    fi

    echo "== Python $target, from the wheel"
    "$python" -m pip install --quiet dist/*.whl
    read_only "$program" install-dgl
    read_only "$python" use.py
    "$python" -m pip uninstall --quiet --yes dgl-treelstm
    rm -rf data

    echo "== Python $target, from git"
    "$python" -m pip install --quiet "git+file://$root"
    "$program" install-dgl
    read_only "$python" use.py
    read_only "$program" doctor
    test_engines
done
