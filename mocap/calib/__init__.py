"""Camera calibration: intrinsics from a board, and extrinsics from board/, targets/ or people/. No file is read here.

To add a method, write a function like `targets.wand.calibrate_from_wand`, the shortest. It finds initial poses (by
`pnp` or an essential matrix), refines them (`bundle.adjust`), picks a frame (`world`), propagates the noise
(`uncertainty.assess`) and returns a `Calibration`. Read its files in `mocap.pipeline.calibrate`, and give it an option
in `mocap.cli.calibrate`.

Thresholds with no stated origin were chosen, not derived. A name ending in _RAD is pixels over the focal length.
"""
