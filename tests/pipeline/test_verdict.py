from dataclasses import replace

import pytest

import mocap
from mocap import InputError
from mocap.simulate.faults import bumped, edited, renumbered
from mocap.simulate.scene import write_scene
from tests.helpers import score, simulated, turned, write_video


def scaled(factor):
    def edit(frame, keypoints):
        keypoints[..., :2] = (keypoints[..., :2] + 0.5) * factor - 0.5

    return edit


@pytest.mark.parametrize("cameras", [["cam01"], None])
@pytest.mark.parametrize(("factor", "size"), [(0.5, "640x480"), (0.75, "960x720"), (1.5, "1920x1440")])
def test_another_resolution_is_named_and_its_remedy_works(folder, walk, cameras, factor, size):
    write_scene(folder, edited(walk[0], scaled(factor), cameras))
    with pytest.raises(InputError, match=f"cam01.* fit an image size of {size}") as refusal:
        mocap.reconstruct(mocap.load_scene(folder))
    (folder / "scene.toml").write_text(str(refusal.value).split("add ")[1].split(" to scene.toml")[0])
    assert score(mocap.load_scene(folder), walk[1]).mpjpe_mm == pytest.approx(score(*walk).mpjpe_mm, abs=0.1)


def test_keypoints_outside_the_image_are_refused_only_if_the_camera_disagrees(folder, walk):
    path = folder / "calibration.toml"
    path.write_text(path.read_text().replace("[1280, 960]", "[1280, 450]", 1))
    assert score(mocap.load_scene(folder), walk[1]).recall > 0.98
    write_scene(folder, edited(walk[0], scaled(4.1), ["cam02"]))
    with pytest.raises(InputError, match=r"camera cam02 disagrees.*outside"):
        mocap.reconstruct(mocap.load_scene(folder))


@pytest.mark.parametrize(("size_px", "message"), [((640, 480), "image_size"), ((960, 1280), "turned")])
def test_a_video_of_another_size_is_refused(folder, size_px, message):
    write_video(folder / "videos" / "cam00.mp4", (1280, 968))  # Codec padding.
    write_video(folder / "videos" / "cam01.mp4", size_px)
    with pytest.raises(InputError, match=f"camera cam01: its video is {size_px[0]}x.*{message}"):
        mocap.load_scene(folder)


def test_another_aspect_ratio_cannot_be_rescaled(folder):
    (folder / "scene.toml").write_text("image_size = [1280, 720]")
    with pytest.raises(InputError, match="another shape"):
        mocap.load_scene(folder)


def test_normalised_coordinates_are_refused(folder, walk):
    write_scene(folder, edited(walk[0], scaled(1 / 1280), ["cam03"]))
    with pytest.raises(InputError, match=r"cam03\.json.*keypoint_scale"):
        mocap.load_scene(folder)


@pytest.mark.parametrize("degrees", [1, 3, 10])
def test_a_moved_camera_is_pointed_out_alone_and_does_little_harm(degrees):
    scene, truth = simulated(5, 2)
    run = mocap.Reconstruction(turned(scene, {"cam03": [degrees, 0, 0]}))
    result = mocap.score_poses(mocap.Poses.concatenate(list(run)), truth)
    assert [camera.camera for camera in run.summary.cameras if camera.disagrees] == ["cam03"]
    assert "cam03" in run.warnings[0]
    assert result.mpjpe_mm < 1.15 * score(scene.select(["cam00", "cam01", "cam02", "cam04"]), truth).mpjpe_mm


def test_cameras_that_agree_on_nobody_are_refused():
    with pytest.raises(InputError, match="agree on anybody"):
        mocap.reconstruct(turned(simulated(2, 1, 1)[0], {"cam00": [25, 0, 0]}))


def test_files_given_to_the_wrong_cameras_are_refused():
    scene = simulated(4, 2)[0]
    names = scene.rig.names
    rotated = dict(zip(names, [scene.detections[name] for name in names[2:] + names[:2]], strict=True))
    with pytest.raises(InputError, match="mocap check"):
        mocap.reconstruct(replace(scene, detections=rotated))


@pytest.mark.parametrize("mishap", [lambda s: bumped(s, "cam01", [0, 2, 0], 240), lambda s: renumbered(s, "cam01", 3)])
def test_a_late_bump_or_a_few_frames_of_delay_point_to_check(mishap):
    run = mocap.Reconstruction(mishap(simulated(5, 2, 10)[0]))
    list(run)
    assert [("cam01" in each, "mocap check" in each) for each in run.warnings] == [(True, True)]
