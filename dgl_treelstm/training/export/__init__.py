"""Exporting a trained model as one ONNX file.

``exporting`` is the way in. ``network`` builds the graph from the file's inputs to its outputs,
with the pretrained ``words`` inside it, and ``checking`` compares the file with the model on
made-up ``samples``. The operators come from ``compiler.onnx``.
"""
