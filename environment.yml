name: dgl-treelstm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - spacy=3.8
  - click  # conda-forge's spaCy needs it, and does not say so
  - spacy-model-en_core_web_lg
  - spacy-model-zh_core_web_sm
  - pip:
      - torch==2.13.0
      - dgl==1.1.3
      - packaging
