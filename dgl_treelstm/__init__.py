"""Tree-structured neural networks on DGL.

The public names are listed in ``__init__.pyi``. Each is imported when first used, so that reading
and converting trees does not load torch.
"""

import os

import lazy_loader

from . import _dgl_guard

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# Both libraries report their use to their makers unless these are set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_dgl_guard.install()
