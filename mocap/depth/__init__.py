"""3D poses from one depth camera, by a person detector and a joint detector. It needs the extra `train`.

After Rodrigues et al., "Top-Down Human Pose Estimation with Depth Images and Domain Adaptation": the depth paper.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
