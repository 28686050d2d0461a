"""From a scene's folder to a `Scene` (`folder`), with what its files leave unsaid: unit, joints, clocks, image size."""
