"""Stages as one Triton kernel, for CUDA."""
