"""The fused engine: each sweep as one autograd function. Importing this registers the kernels."""

from . import registered as registered
