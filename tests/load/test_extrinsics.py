from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap import InputError
from tests.helpers import turned
from tests.load.test_unit import save_without_unit

FLIP = np.diag([1, -1, -1])
WRITTEN = {
    "behind the cameras.*a mirrored world": lambda c: (c.rotation, -c.translation_m),
    "behind the cameras.*OpenGL's camera axes": lambda c: (FLIP @ c.rotation, FLIP @ c.translation_m),
    r"inverted extrinsics \(world_from_camera\)": lambda c: (c.rotation.T, c.centre_m),
    "inverted extrinsics with OpenGL's": lambda c: (c.rotation.T @ FLIP, c.centre_m),
    "camera positions in place of translations": lambda c: (c.rotation, c.centre_m),
    "transposed rotations": lambda c: (c.rotation.T, c.translation_m),
}


@pytest.mark.parametrize(("factor", "save"), [(1, None), (1, save_without_unit), (1000, save_without_unit)])
@pytest.mark.parametrize("cause", WRITTEN)
def test_another_convention_is_named_with_or_without_a_unit(folder, walk, cause, factor, save):
    rig = mocap.Rig([mocap.Camera(c.name, c.lens, *WRITTEN[cause](c)) for c in walk[0].rig.scaled(factor)])
    if save:
        save(rig, folder)
    else:
        mocap.save_rig(rig, folder / "calibration.toml")
    with pytest.raises(InputError, match=cause):
        mocap.reconstruct(mocap.load_scene(folder))


def test_people_behind_the_cameras_are_said_where_no_convention_fits(folder, walk):
    rough = turned(walk[0], {"cam00": [9, 0, 0], "cam01": [-9, 0, 0], "cam02": [18, 0, 0]}).rig
    save_without_unit(mocap.Rig([replace(c, translation_m=-1000 * c.translation_m) for c in rough]), folder)
    with pytest.raises(InputError, match=r"calibration\.toml: people come out behind the cameras\. The calibration"):
        mocap.load_scene(folder)


def test_cameras_that_never_see_anybody_together_are_not_blamed_on_their_placing(walk):
    scene = walk[0].select(["cam00", "cam01"])
    nobody = mocap.Detections.gather([], scene.timeline.frames)
    with pytest.raises(InputError, match="agree on anybody"):
        mocap.reconstruct(replace(scene, detections={**scene.detections, "cam01": nobody}))
