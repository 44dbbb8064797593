# UNTRIED: this environment has not been built or run.
# It is needed only for the prop_nodes engine on a GPU. The planned and fused engines need nothing
# but a CUDA build of torch, which environment.yml already installs from PyPI on Linux.
#
#   micromamba create -f environment-cuda.yml && micromamba activate dgl-treelstm-cuda
#   pip install . && dgl-treelstm doctor
name: dgl-treelstm-cuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - dgl=2.3.0=*cuda*
  - pytorch=2.3.1=*cuda*
  - torchdata=0.7.1
  - spacy=3.8
  - click
  - spacy-model-en_core_web_lg
  - spacy-model-zh_core_web_sm
