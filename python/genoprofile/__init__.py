"""Find the variants that together predict a disease, say how well they do, and score new people."""

import lazy_loader

from genoprofile import _core
from genoprofile.runtime import forks as _forks  # noqa: F401 (it must watch from the start)

__version__ = _core.VERSION
# Imported on first use, so that `genoprofile --help` does not wait for NumPy and Polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
