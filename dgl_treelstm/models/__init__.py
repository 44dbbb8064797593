"""Encoders and heads: ordinary torch modules that take a collated batch.

The public names are listed in ``__init__.pyi``. Each is imported when first used, so that
``settings`` can be read without torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
