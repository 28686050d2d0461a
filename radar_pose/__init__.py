"""From raw radar captures and mocap's skeletons to a trained pose network."""

import lazy_loader

from mocap import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
