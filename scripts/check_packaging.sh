#!/usr/bin/env bash
# Installs the committed project as users would, and runs the demo outside the checkout.
# Too slow for CI; run it before a release. Needs micromamba.
#   scripts/check_packaging.sh [3.11] [3.12] [3.13] [conda-dgl]      by default, all four
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH
export PIP_ROOT_USER_ACTION=ignore DGL_TREELSTM_CACHE=$work/cache
cd "$work"

create() { micromamba create --yes --quiet --prefix "$work/$1" --channel conda-forge pip "${@:2}"; }
versions() { "$1" -c 'import dgl_treelstm, dgl, torch; print("DGL", dgl.__version__, "torch", torch.__version__)'; }

git clone --quiet "$root" source
create tools python=3.11
tools/bin/python -m pip install --quiet build
tools/bin/python -m build --outdir dist source >/dev/null

[ $# -gt 0 ] || set -- 3.11 3.12 3.13 conda-dgl
for target in "$@"; do
    python=$work/$target/bin/python
    case $target in
        3.13)
            create 3.13 python=3.13
            if "$python" -m pip install dist/*.whl >refusal 2>&1; then exit 1; fi
            grep "requires a different Python" refusal
            ;;
        conda-dgl)
            create conda-dgl python=3.11 dgl=2.3.0 torchdata=0.7.1 "pytorch=2.3.1=cpu*" spacy=3.8 click spacy-model-en_core_web_lg
            "$python" -m pip install --quiet ./source pytest hypothesis psutil nltk
            versions "$python"
            (cd source && "$python" -m pytest --quiet)
            ;;
        *)
            # Both are small CPU builds of torch.
            if [ "$target" = 3.11 ]; then
                create 3.11 python=3.11
                "$python" -m pip install --quiet torch==2.13.0
            else
                create "$target" "python=$target" pytorch-cpu
            fi
            for package in dist/*.whl dist/*.tar.gz "git+file://$root"; do
                "$python" -m pip install --quiet "$package"
                echo "Python $target, $(versions "$python"), $package: $("$target/bin/dgl-treelstm" demo 2>demo.log | grep accuracy || cat demo.log)"
                grep -q "epoch 16/16" demo.log
                "$python" -m pip uninstall --quiet --yes dgl-treelstm
            done
            ;;
    esac
done
