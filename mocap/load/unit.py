"""The unit of a calibration that states none, and the size of the subjects."""

from dataclasses import replace

from mocap.errors import InputError
from mocap.formats.calibration.read import STATE_THE_UNIT, require_room_size
from mocap.load.extrinsics import require_plausible_extrinsics, shared_sample
from mocap.model.anatomy import HEIGHT_M, long_bones
from mocap.model.camera import Rig
from mocap.model.corrections import Corrections, without_moves
from mocap.model.scene import Scene
from mocap.triangulate.size import ATTESTED, subject_size
from mocap.util.units import METRES_PER_UNIT

_PEOPLE = 0.5, 1.35  # The range of sizes, relative to an adult's, that determines the unit: 85 cm to 2.3 m.
_SMALL = 0.65  # Of an adult's size. For larger people, distance thresholds are not scaled.
_POSSIBLE = 0.1, 1.8  # With a stated unit: infants and small primates too.


def settle_scale(scene: Scene, in_metres: bool, corrections: Corrections) -> Scene:
    """The scene in metres, with its `subject_scale`. Where the file has no unit, bone lengths give it.

    They are measured with the corrections, but the scene that is returned still lacks those.
    """
    corrected = replace(without_moves(scene, corrections), checked=True)  # The check too would be refused here.
    size, support = subject_size(corrected.rig, scene.skeleton, shared_sample(corrected))
    human = len(long_bones(scene.skeleton)[0]) > 0
    tall = f"people come out {size * HEIGHT_M:.4g}"
    units = ("m",) if in_metres else ("m", "cm", "mm")
    least, most = _POSSIBLE if in_metres else _PEOPLE
    unit = next((unit for unit in units if human and least < size * METRES_PER_UNIT[unit] < most), None)
    if unit:
        size *= METRES_PER_UNIT[unit]
        scene = replace(scene, subject_scale=size if size < _SMALL and support > ATTESTED else 1.0)
        if unit == "m":
            return scene
        note = f"The calibration states no unit. It is read as {unit}, since {tall} units tall."
        rig, spare = (Rig(tuple(each)).scaled(METRES_PER_UNIT[unit]) for each in (scene.rig, scene.spare))
        return replace(scene, rig=rig, spare=spare.cameras, notes=(*scene.notes, note))
    if human and size > 0 and support > ATTESTED:
        require_plausible_extrinsics(corrected)
        if in_metres:
            raise InputError(
                f"with its stated unit, {tall} m tall. Correct the unit, or the board size it was made with."
            )
        raise InputError(
            f"states no unit, and {tall} units tall, which fits none of m, cm and mm. {STATE_THE_UNIT} "
            "If it is in one of these, it is wrong: calibrate again."
        )
    if not in_metres:
        try:
            require_room_size(scene.rig)
        except InputError:
            require_plausible_extrinsics(corrected)
            raise
        scene = replace(scene, notes=(*scene.notes, "The calibration states no unit; it is taken as metres."))
    return replace(scene, subject_scale=size if size > 0 and not human else 1.0)
