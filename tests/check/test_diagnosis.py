from dataclasses import replace
from functools import cache, reduce

import numpy as np
import pytest

import mocap
from mocap.simulate.detector import DetectorFaults, simulate_detections
from mocap.simulate.faults import bumped, edited, exchanged, pictured, renumbered
from mocap.simulate.motion import treadmill_walker, walking_people
from mocap.simulate.rig import looking_at
from mocap.simulate.scene import simulate_scene
from tests.helpers import delayed, score, simulated, turned
from tests.triangulate.scenes import COCO, filmed, poses_of
from tools.benchmark.repairs import trial


@cache
def healthy(cameras=4, seconds=10):
    scene, truth = simulated(cameras, 2, seconds)
    return scene, truth, score(scene, truth, "refined").mpjpe_mm


def causes(checkup):
    return {each.camera: each.cause for each in checkup.findings}


def assert_repaired(checkup, truth, healthy_mm):
    assert all(each.residual_after_px < each.residual_before_px for each in checkup.findings)
    assert score(checkup.scene, truth, "refined").mpjpe_mm < 1.1 * healthy_mm


@pytest.mark.parametrize("seed", range(20))
def test_nothing_is_found_in_a_healthy_scene(seed):
    faults, speed_m_s = DetectorFaults([0.4, 1, 2][seed % 3]), [1.1, 0.2][seed % 5 == 0]
    checkup = mocap.check_scene(simulated(3 + seed % 4, 1 + seed % 3, 6, faults, seed=seed, speed_m_s=speed_m_s)[0])
    assert (checkup.findings, checkup.corrections) == ([], {})


@pytest.mark.parametrize(("name", "frames"), [("cam00", -2.3), ("cam02", 0.6), ("cam03", 41.5)])
def test_an_offset_is_found_to_a_fraction_of_a_frame(name, frames):
    scene, truth, healthy_mm = healthy()
    checkup = mocap.check_scene(delayed(truth, scene, name, frames))
    assert causes(checkup) == {name: "time_offset"}
    details = checkup.findings[0].details
    assert abs(details["offset_frames"] - frames) < min(0.25, 4 * details["offset_sigma_frames"])
    assert details["drift_frames_per_minute"] == 0
    assert_repaired(checkup, truth, healthy_mm)


def test_a_drifting_clock():
    scene, truth, healthy_mm = healthy(seconds=40)
    checkup = mocap.check_scene(delayed(truth, scene, "cam01", 1.0, drift=0.002))
    assert causes(checkup) == {"cam01": "time_offset"}
    assert checkup.findings[0].details["offset_frames"] == pytest.approx(1.0, abs=0.25)
    assert checkup.findings[0].details["drift_frames_per_minute"] == pytest.approx(3.6, abs=0.5)
    assert_repaired(checkup, truth, healthy_mm)


@pytest.mark.parametrize("offsets", [{"cam01": 20, "cam02": -13, "cam03": 6}, {"cam01": 3}])
def test_cameras_that_all_differ_keep_the_first_ones_time(offsets):
    scene = reduce(lambda scene, each: renumbered(scene, *each), offsets.items(), healthy(len(offsets) + 1)[0])
    found = {each.camera: each.details["offset_frames"] for each in mocap.check_scene(scene).findings}
    assert found == pytest.approx(offsets, abs=0.25)


def test_stillness_cannot_tell_the_time():
    truth = walking_people(mocap.load_skeleton("coco17"), 2, 10)
    truth.points_m[:] = np.tile(truth.points_m[:2], (300, 1, 1))
    scene = healthy()[0]
    checkup = mocap.check_scene(
        renumbered(
            mocap.Scene.from_detections(scene.rig, scene.skeleton, simulate_detections(truth, scene.rig), 30),
            "cam01",
            4,
        )
    )
    assert not checkup.findings
    assert not any(each.timing_known for each in checkup.cameras)
    assert "The motion cannot tell" in checkup.notes[0]


@pytest.mark.parametrize(
    ("cameras", "degrees", "frame"),
    [
        (4, [0, 2, 0], 150),
        (4, [2, 0, 0], 250),
        (4, [0, 0, 2], 90),
        (3, [0, 2, 0], 120),
        (4, [6, 10, 3], 120),
        (4, [1.4, 1.4, 0], 0),
    ],
)
def test_a_bump_is_dated(cameras, degrees, frame):
    scene, truth, healthy_mm = healthy(cameras)
    checkup = mocap.check_scene(bumped(scene, "cam01", degrees, frame))
    assert causes(checkup) == {"cam01": "moved"}
    assert abs(checkup.findings[0].details["frame"] - frame) < 15
    assert checkup.findings[0].details["angle_deg"] == pytest.approx(np.linalg.norm(degrees), abs=0.3)
    assert_repaired(checkup, truth, healthy_mm)


@pytest.mark.parametrize("second", [[0, -2, 0], [3, 0, 0]])
def test_a_camera_that_moves_twice_has_one_finding(second):
    scene, truth, healthy_mm = healthy(seconds=40)
    checkup = mocap.check_scene(bumped(bumped(scene, "cam02", [0, 2, 0], 400), "cam02", second, 800))
    assert causes(checkup) == {"cam02": "moved"}
    assert [each["frame"] for each in checkup.findings[0].details["moves"]] == pytest.approx([400, 800], abs=15)
    assert_repaired(checkup, truth, healthy_mm)


def test_a_camera_that_was_carried_elsewhere():
    scene, truth, healthy_mm = healthy()
    elsewhere = simulate_detections(truth, simulated(7, seconds=0.1)[0].rig)["cam03"]
    scene = edited(scene, lambda f, k: (elsewhere.frame, elsewhere.keypoints), ["cam03"])
    checkup = mocap.check_scene(scene)
    assert causes(checkup) == {"cam03": "moved"}
    assert checkup.findings[0].details["shift_mm"] > 3000
    assert score(checkup.scene, truth, "refined").mpjpe_mm < 1.3 * healthy_mm


@pytest.mark.parametrize(
    ("cameras", "names"), [(4, ["cam00", "cam02"]), (3, ["cam01", "cam02"]), (4, ["cam00", "cam01", "cam02", "cam03"])]
)
def test_swapped_files(cameras, names):
    scene, truth, healthy_mm = healthy(cameras)
    checkup = mocap.check_scene(exchanged(scene, *names))
    assert causes(checkup) == dict.fromkeys(names, "swapped")
    assert [each.details["belongs_to"] for each in checkup.findings] == [names[-1], *names[:-1]]
    assert_repaired(checkup, truth, healthy_mm)


@pytest.mark.parametrize(
    ("names", "scale", "turns", "cause", "size_px"),
    [
        (["cam00"], 0.5, 0, "image_size", (640, 480)),
        (["cam01"], 1.5, 0, "image_size", (1920, 1440)),
        (["cam02"], 1, 1, "image_size", (960, 1280)),
        (["cam02"], 0.75, 3, "image_size", (720, 960)),
        (["cam03"], 1, 2, "upside_down", (1280, 960)),
        (["cam00", "cam01", "cam02", "cam03"], 0.5, 0, "image_size", (640, 480)),
    ],
)
def test_other_images(names, scale, turns, cause, size_px):
    scene, truth, healthy_mm = healthy()
    checkup = mocap.check_scene(pictured(scene, names, scale, turns))
    assert causes(checkup) == dict.fromkeys(names, cause)
    assert checkup.findings[0].details == {"image_size": size_px, "turn_deg": 90 * turns}
    assert_repaired(checkup, truth, healthy_mm)


def test_several_faults_at_once_and_none_for_the_rest():
    scene, truth, healthy_mm = healthy(7)
    scene = pictured(bumped(renumbered(scene, "cam00", 4), "cam02", [0, 2, 0], 150), ["cam03"], 1, 2)
    checkup = mocap.check_scene(exchanged(scene, "cam05", "cam06"))
    expected = {
        "cam00": "time_offset",
        "cam02": "moved",
        "cam03": "upside_down",
        "cam05": "swapped",
        "cam06": "swapped",
    }
    assert causes(checkup) == expected
    assert_repaired(checkup, truth, healthy_mm)


def test_a_file_of_another_recording_is_not_repaired():
    other = simulated(4, 2, 10, seed=3)[0].detections["cam01"]
    checkup = mocap.check_scene(edited(healthy()[0], lambda f, k: (other.frame, other.keypoints), ["cam01"]))
    assert (causes(checkup), checkup.corrections) == ({"cam01": "unexplained"}, {})


def assert_only_suspected(checkup, words):
    assert checkup.corrections == {}
    assert not any(each.repaired for each in checkup.findings)
    assert words in " ".join([*checkup.warnings, checkup.misfit or ""])


def test_three_cameras_of_four_that_were_started_by_hand_in_four_seconds():
    offsets = {"cam01": -9, "cam02": -22, "cam03": -36}
    scene = reduce(lambda scene, each: renumbered(scene, *each), offsets.items(), healthy(seconds=4)[0])
    checkup = mocap.check_scene(scene)
    assert {each.camera: each.details["offset_frames"] for each in checkup.findings} == pytest.approx(offsets, abs=0.5)
    assert not checkup.warnings


def test_strides_that_cannot_be_told_apart_are_listed_and_none_is_stored():
    stride_m = treadmill_walker(COCO, 1, 30).points_m
    stride_m = stride_m - stride_m[:, 11:12] + stride_m[0, 11]
    checkup = mocap.check_scene(renumbered(filmed(poses_of(np.tile(stride_m, (8, 1, 1))), 3), "cam01", 20))
    assert_only_suspected(checkup, "The motion repeats itself")
    details = checkup.findings[0].details
    assert {20, -10} <= {round(each) for each in [details["offset_frames"], *details["rival_offsets_frames"]]}


def test_strides_that_differ_are_told_apart():
    checkup = mocap.check_scene(renumbered(filmed(treadmill_walker(COCO, 8, 30), noise=0.2), "cam01", 20))
    assert checkup.corrections["cam01"].offset_s == pytest.approx(20 / 30, abs=0.01)


@pytest.mark.parametrize("cameras", [3, 4, 6])
def test_a_calibration_from_before_all_cameras_were_put_up_again_does_not_fit(cameras):
    scene, rng = healthy(cameras)[0], np.random.default_rng(cameras)
    checkup = mocap.check_scene(turned(scene, {name: rng.normal(0, 4, 3) for name in scene.rig.names}))
    assert_only_suspected(checkup, "calibrate --people")
    assert "does not fit" in checkup.misfit


def test_three_cropped_cameras_do_not_get_the_sound_one_moved():
    scene = healthy()[0]
    checkup = mocap.check_scene(edited(scene, lambda f, k: (f, k - [160, 120, 0]), scene.rig.names[1:]))
    assert_only_suspected(checkup, "does not fit")


@pytest.mark.parametrize("name", ["cam00", "cam01"])
def test_a_bump_of_one_of_two_cameras_is_warned_of_and_not_repaired(name):
    assert_only_suspected(mocap.check_scene(bumped(healthy(2)[0], name, [4, 0, 0], 120)), "alibrate again")


@pytest.mark.parametrize("degrees", [[0, 4, 0], [0, -8, 0], [2, 0, 0], [7.5, 0, 0], [1, 2, 3]])
@pytest.mark.parametrize("frame", [0, 150])
def test_a_turn_of_one_of_two_cameras_is_not_silent_and_passes_for_no_other_fault(degrees, frame):
    assert_only_suspected(mocap.check_scene(bumped(healthy(2)[0], "cam01", degrees, frame)), "alibrate again")


def test_two_cameras_that_put_people_far_off_throughout_do_not_fit():
    assert "does not fit" in mocap.check_scene(bumped(healthy(2)[0], "cam01", [0, 4, 0], 0)).misfit
    assert not mocap.check_scene(bumped(healthy(2)[0], "cam01", [0, 4, 0], 150)).misfit


@pytest.mark.parametrize("seed", range(6))
def test_two_sound_cameras_are_not_suspected(seed):
    assert not mocap.check_scene(simulated(2, 1 + seed % 2, 6, seed=seed)[0]).findings


def test_no_repair_contradicts_a_stated_size_or_offset():
    scene = healthy()[0]
    sized = replace(pictured(scene, ["cam01"], 0.5), stated_sizes_px={"cam01": (1280, 960)})
    assert not any(each.changes_pixels for each in mocap.check_scene(sized).corrections.values())
    timed = replace(renumbered(scene, "cam01", 6), stated_clocks=frozenset(scene.rig.names))
    assert_only_suspected(mocap.check_scene(timed), "scene.toml states its offset")


def test_the_real_treadmill_with_two_cameras_late_starts_and_swapped_files(data):
    scene = mocap.load_scene(data / "treadmill" / "detected")
    assert mocap.check_scene(scene.select(["cam01", "cam03"])).corrections == {}
    assert mocap.check_scene(scene.select(["cam01", "cam02", "cam04"])).findings == []
    cut = {"cam02": -18, "cam03": -30, "cam04": -24}
    checkup = mocap.check_scene(reduce(lambda scene, each: renumbered(scene, *each), cut.items(), scene))
    assert {name: 60 * each.offset_s for name, each in checkup.corrections.items()} == pytest.approx(cut, abs=0.5)
    checkup = mocap.check_scene(exchanged(scene, "cam03", "cam04"))
    assert {name: each.belongs_to for name, each in checkup.corrections.items()} == {"cam03": "cam04", "cam04": "cam03"}


def test_a_camera_that_sees_nobody_is_noted():
    checkup = mocap.check_scene(edited(healthy()[0], lambda f, k: (f[:0], k[:0]), ["cam01"]))
    assert not checkup.findings
    assert "cam01 could not be checked" in checkup.notes[0]


@pytest.mark.parametrize("frames", [1, 3, 20])
def test_a_few_frames_show_no_fault(frames):
    assert not mocap.check_scene(healthy()[0].clip(slice(frames))).findings


@pytest.mark.parametrize("name", ["shelf", "panoptic/160906_pizza1"])
def test_faults_put_into_real_recordings_are_named(data, name):
    scene = mocap.load_scene(data / name).clip(slice(600))
    a, b, c, d, e = scene.rig.names
    assert not mocap.check_scene(scene).findings
    checkup = mocap.check_scene(bumped(renumbered(scene, b, 3), e, [0, 2, 0], 150))
    assert causes(checkup) == {b: "time_offset", e: "moved"}
    assert checkup.findings[0].details["offset_frames"] == pytest.approx(3, abs=0.3)
    assert checkup.findings[1].details["frame"] == pytest.approx(150, abs=25)
    assert causes(mocap.check_scene(exchanged(scene, a, c))) == {a: "swapped", c: "swapped"}
    assert causes(mocap.check_scene(pictured(pictured(scene, [d], 1, 2), [b], 2 / 3))) == {
        b: "image_size",
        d: "upside_down",
    }


def on_a_symmetric_rig(cameras):
    """Of four cameras at a rectangle's corners."""
    truth, lens = healthy()[1], healthy()[0].rig.cameras[0].lens
    corners_m = [(4, 3, 2.4), (-4, 3, 2.4), (-4, -3, 2.4), (4, -3, 2.4)][:cameras]
    rig = mocap.Rig(tuple(looking_at(f"cam0{n}", lens, np.array(m), [0, 0, 1]) for n, m in enumerate(corners_m)))
    return simulate_scene(truth[truth.frame < 120], rig, seed=1)


def test_two_assignments_of_the_files_that_fit_alike_are_refused():
    checkup = mocap.check_scene(exchanged(on_a_symmetric_rig(4), "cam00", "cam02"))
    assert ("each file" in checkup.misfit, checkup.corrections) == (True, {})


@pytest.mark.parametrize("name", ["drop_jump", "squats"])
def test_no_half_of_an_ambiguous_swap_is_stored(data, name):
    checkup = mocap.check_scene(exchanged(mocap.load_scene(data / "athletes" / name), "cam0", "cam2"))
    assert ("The rig is symmetric" in checkup.misfit, checkup.corrections) == (True, {})


def test_a_swap_is_likelier_than_a_move_across_the_room():
    checkup = mocap.check_scene(exchanged(on_a_symmetric_rig(3), "cam00", "cam02"))
    assert causes(checkup) == {"cam00": "swapped", "cam02": "swapped"}
    assert checkup.warnings == []


@pytest.mark.parametrize("zoomed", [["cam01"], ["cam00", "cam01"]])
def test_a_zoom_passes_for_no_move(zoomed):
    def zoom(frame, keypoints):
        return frame, (keypoints - [640, 480, 0]) * [1.15, 1.15, 1] + [640, 480, 0]

    checkup = mocap.check_scene(edited(healthy(3)[0], zoom, zoomed))
    assert (checkup.corrections, bool(checkup.warnings)) == ({}, True)


@pytest.mark.parametrize("cameras", [2, 4])
@pytest.mark.parametrize("stated", ["cam00", "cam01"])
def test_a_wrongly_stated_offset_shifts_no_other_camera(cameras, stated):
    scene = replace(renumbered(healthy(cameras)[0], stated, 6), stated_clocks=frozenset([stated]))
    assert_only_suspected(mocap.check_scene(scene), "scene.toml states")


def test_dropped_frames_pass_for_no_constant_offset():
    scene = edited(
        healthy(3)[0], lambda frame, keypoints: (np.where(frame < 60, frame, frame + 6), keypoints), ["cam01"]
    )
    assert_only_suspected(mocap.check_scene(scene), "frames are dropped")


def test_a_late_one_of_two_real_cameras_is_found(data):
    scene = renumbered(mocap.load_scene(data / "shelf", cameras=["cam0", "cam1"]), "cam1", 9)
    assert 25 * mocap.check_scene(scene).corrections["cam1"].offset_s == pytest.approx(9, abs=0.5)


def test_a_camera_with_a_long_lens_is_examined(data):
    scene = mocap.load_scene(data / "small_subjects" / "fly", unit="mm")
    shifted = edited(scene, lambda frame, keypoints: (frame, keypoints + np.array([25, 0, 0])), ["Cam-C"])
    assert "Cam-C" in causes(mocap.check_scene(shifted))


@pytest.mark.parametrize("seed", [1090, 1153, 1215])
def test_scenes_with_faults_that_pass_for_others(seed):
    outcome = trial(seed)
    assert outcome.wrongly_repaired == []
    assert (outcome.after_mm < 1.1 * outcome.sound_mm) != outcome.warned


def test_a_real_scene_with_a_stored_move_is_checked_again_under_another_calibration(data):
    scene = mocap.load_scene(data / "treadmill" / "detected")
    known = mocap.check_scene(scene).corrections
    first, *others = scene.rig
    rig = mocap.Rig((replace(first, translation_m=first.translation_m + np.array([0.05, 0, 0])), *others))
    assert mocap.check_scene(replace(scene, rig=rig), known).corrections["cam03"].moves
