"""The data types that all other packages exchange. Each is checked once, where it enters.

They are listed in __init__.pyi. Each loads on first use, since only segments need JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
