"""Whether a camera's keypoints are in the pixels that it was calibrated in."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mocap.errors import InputError
from mocap.model.camera import Camera
from mocap.model.detections import Detections
from mocap.model.lens import Lens

_PADDING = 0.01  # Codecs round 1080 up to 1088.
_OFF_CENTRE = 0.12  # Of a side. Real principal points are within 0.1, and 1920 taken for 1280 is off by 0.25.

Size = tuple[int, int]

# Video modes, 4:3 and then 16:9. Only the usual ones are tried where each trial takes a reconstruction.
USUAL_SIZES_PX = (
    *((640, 480), (800, 600), (960, 720), (1024, 768), (1280, 960), (1440, 1080), (1640, 1232)),
    *((640, 360), (854, 480), (960, 540), (1280, 720), (1920, 1080), (2560, 1440), (3840, 2160)),
)
KNOWN_SIZES_PX = (
    *USUAL_SIZES_PX,
    *((320, 240), (1296, 972), (1600, 1200), (2028, 1520), (2592, 1944), (3280, 2464), (4056, 3040)),
    *((1536, 864), (2304, 1296), (2704, 1520)),
)


def require_pixels(detections: Detections, path: Path) -> None:
    if len(detections) and np.nanmax(np.abs(detections.sample(100)[..., :2])) <= 1.5:
        raise InputError(
            f"{path}: its coordinates lie within -1 to 1. Write them in pixels (OpenPose: --keypoint_scale 0)."
        )


def with_size(lens: Lens, seen_px: Size) -> Lens:
    """A lens of unknown image size takes that of its pictures, unless its principal point rules that out."""
    if not lens.size_guessed:
        return lens
    centre_px = lens.matrix[:2, 2]
    if (np.abs(centre_px / seen_px - 0.5) > _OFF_CENTRE).any():
        raise InputError(
            f"its calibration states no image size, and its principal point ({centre_px[0]:.0f}, {centre_px[1]:.0f}) "
            f"is far from the centre of its {_text(seen_px)} images. "
            "Add the size that it was calibrated at, with `mocap convert --image-size`."
        )
    return replace(lens, size_px=seen_px, size_guessed=False)


def as_stated(
    camera: Camera, crop_px: tuple[int, int, int, int] | None, stated_px: Size | None, video_px: Size | None
) -> Camera:
    """The camera with its lens cropped, and then scaled, as the scene states."""
    if crop_px:
        camera = _cropped(camera, crop_px)
        _require_crop_size(camera, stated_px, video_px)
    if stated_px is None or alike(stated_px, camera.lens.size_px):
        return camera
    if not same_shape(stated_px, camera.lens.size_px):
        raise InputError(
            f"camera {camera.name}: image_size is {_text(stated_px)} but it was calibrated at "
            f"{_text(camera.lens.size_px)}. {remedy(camera, stated_px)}"
        )
    return replace(camera, lens=camera.lens.resized(stated_px))


def _cropped(camera: Camera, crop_px: tuple[int, int, int, int]) -> Camera:
    (left, top, width, height), lens = crop_px, camera.lens
    if not lens.size_guessed and (left + width > lens.size_px[0] or top + height > lens.size_px[1]):
        raise InputError(
            f"camera {camera.name}: its crop {list(crop_px)} reaches beyond the calibrated {_text(lens.size_px)}. "
            "Give [left, top, width, height] in calibrated pixels."
        )
    cropped_from_pixel = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]])
    return replace(camera, lens=Lens((width, height), cropped_from_pixel @ lens.matrix, lens.distortions, lens.fisheye))


def _require_crop_size(cropped: Camera, stated_px: Size | None, video_px: Size | None) -> None:
    name, size_px = cropped.name, cropped.lens.size_px
    if stated_px and not same_shape(stated_px, size_px):
        raise InputError(
            f"camera {name}: image_size is {_text(stated_px)}, which is not the shape of its crop, {_text(size_px)}. "
            "Correct either."
        )
    fits = same_shape if stated_px else alike
    if video_px and not fits(video_px, size_px) and not fits(video_px[::-1], size_px):  # The check repairs a turn.
        advice = "Correct the crop"
        if same_shape(video_px, size_px):
            advice += f', or if it was then scaled, add image_size."{name}" = {list(video_px)}'
        raise InputError(f"camera {name}: its video is {_text(video_px)} but its crop is {_text(size_px)}. {advice}.")


def require_size(camera: Camera, video_px: Size, checked: bool = False) -> None:
    if not alike(video_px, camera.lens.size_px):
        raise InputError(
            f"camera {camera.name}: its video is {_text(video_px)} but it was calibrated at "
            f"{_text(camera.lens.size_px)}. {remedy(camera, video_px, checked=checked)}"
        )


def remedy(camera: Camera, size_px: Size | None = None, all_cameras: bool = False, checked: bool = False) -> str:
    """What to do about images of another size, known or not. Once `checked`, the check is not advised."""
    crop = f'add crop."{camera.name}" = [LEFT, TOP, WIDTH, HEIGHT] to scene.toml, in calibrated pixels'
    turn = "give turn_deg in corrections.toml" if checked else "run `mocap check --fix`"
    if size_px and not same_shape(size_px, camera.lens.size_px):
        return (
            f"Images of another shape were turned or cropped. If turned, {turn}, with no image_size in scene.toml. "
            f"If cropped, {crop}."
        )
    key = "image_size" if all_cameras else f'image_size."{camera.name}"'
    size = list(size_px) if size_px else "[WIDTH, HEIGHT]"
    return (
        f"If the images were only scaled, add {key} = {size} to scene.toml. "
        f"If they were cropped, {crop}. If they were turned, {turn}."
    )


def alike(a: Size, b: Size) -> bool:
    """Equal but for a codec's padding."""
    return bool((np.abs(np.divide(a, b) - 1) < _PADDING).all())


def same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < _PADDING


def _text(size_px: Size) -> str:
    return f"{size_px[0]}x{size_px[1]}"
