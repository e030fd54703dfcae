"""Finds (subject, predicate, object) relations in images and videos.

The public names are listed in __init__.pyi. Each loads on first use, so that importing stays light.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.3.0"
