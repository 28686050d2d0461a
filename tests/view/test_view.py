"""The stage, and each way of showing it. The browser is real Chromium, against our own server on loopback."""

import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import mocap
from mocap.formats.video import Player, decode, write_video
from mocap.simulate.faults import pictured
from mocap.simulate.scene import write_scene
from mocap.util.palette import colours_of
from mocap.view.browser import Viewer
from mocap.view.drawing import Painter
from mocap.view.files import open_stage
from mocap.view.stage import ViewerStage


def pixels_of(image, person):
    """Which pixels of a BGR image have a person's colour."""
    return (np.abs(image.astype(int) - colours_of(np.array(person))[::-1]) < 25).all(-1)


def shot(page):
    return cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)


def shown(page, person):
    """Where the person is in the window, once they are there."""
    for _ in range(60):
        if (found := pixels_of(shot(page)[:, :600], person)).sum() > 30:
            return np.argwhere(found).mean(0)
        page.wait_for_timeout(250)
    raise AssertionError(f"person {person} never showed")


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1000, "height": 600})
    addresses, errors = [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors
    assert all(each.startswith(("http://127.0.0.1:", "file:", "blob:", "data:")) for each in addresses)


def test_inferred_joints_error_bars_and_truth_have_layers(walk):
    poses = mocap.reconstruct(walk[0])
    poses.inferred[:], poses.points_m[0, 10] = False, np.nan
    poses.inferred[0, 9] = True
    shapes = ViewerStage("walk", poses, walk[0], truth=walk[1]).people(0)
    counts = {layer: len(shape.ends_m) for layer, shape in shapes.items()}
    assert counts == {"bones": 2 * 18 - 2, "inferred": 4, "joints": 33, "error bars": 99, "truth": 36}
    assert np.linalg.norm(np.subtract(*shapes["error bars"].ends_m[0])) == pytest.approx(2 * poses.sigma_m[0, 0])


@pytest.mark.parametrize("turns", [0, 1])
def test_reprojections_lie_on_the_video_even_if_it_is_turned(run, walk, turns):
    scene, truth = walk
    write_scene(Path("s"), pictured(scene, ["cam01"], 1, turns))
    (Path("s") / "corrections.toml").write_text(f"[cameras.cam01]\nturn_deg = {90 * turns}")
    noses_px = scene.rig["cam01"].project(truth.joint("nose")[truth.person == 0]).astype(int).tolist()
    frames = (cv2.circle(np.zeros((960, 1280, 3), np.uint8), each, 40, (255, 0, 255), -1) for each in noses_px)
    write_video(Path("s/videos/cam01.mp4"), (np.ascontiguousarray(np.rot90(each, -turns)) for each in frames), 30)
    painter = Painter(open_stage(Path("s")))
    for instant in (50, 3, 4):
        image = painter.view(instant, "cam01", (640, 480))
        disc = (image[..., 0] > 200) & (image[..., 1] < 60)
        np.testing.assert_allclose(np.argwhere(disc).mean(0)[::-1], np.divide(noses_px[instant], 2), atol=3)
        u, v = np.array(noses_px[instant]) // 2
        assert any(pixels_of(image[v - 8 : v + 20, u - 15 : u + 15], person).any() for person in (0, 1))


def test_a_player_gives_any_frame_in_any_order(data):
    path = data / "panoptic" / "160422_ultimatum1" / "hdVideos" / "hd_00_16.mp4"
    frames, player = dict(decode(path, {0, 7, 8, 60}, colour=True)), Player(path)
    for index in (60, 7, 8, 8, 0):
        np.testing.assert_array_equal(player(index), frames[index])
    assert player(61) is None


def test_pictures_and_videos(run, folder):
    run("view", folder, "--output", "a.png")
    image = cv2.imread("a.png")
    assert all(pixels_of(image[:, :840], person).sum() > 200 for person in (0, 1))
    assert not (folder / "poses3d.h5").exists()
    run("view", folder, "--output", "a.mp4", "--frames", "10:29")
    frames = [image for _, image in decode(Path("a.mp4"), range(99), colour=True)]
    assert len(frames) == 20
    assert np.abs(frames[0].astype(int) - frames[-1]).max() > 100
    run("view", folder / "truth.csv", "--output", "alone.png")
    assert ".html, .png or .mp4" in run("view", folder, "--output", "a.gif", code=1).err
    assert "has frames 0 to 59" in run("view", folder, "--output", "a.png", "--frames", "900", code=1).err


def test_the_page_plays_without_a_server(run, folder, page):
    (folder / "calibration.toml").write_text(
        (folder / "calibration.toml").read_text().replace('"cam00"', '"<b>&cam00"')
    )
    (folder / "poses2d" / "cam00.json").rename(folder / "poses2d" / "<b>&cam00.json")
    run("view", folder, "--output", "a.html")
    page.goto(Path("a.html").resolve().as_uri())
    first = shown(page, 0)
    assert any(np.abs(shown(page, 0) - first).max() > 3 for _ in range(20))
    assert "<b>&cam00" not in Path("a.html").read_text()


def test_the_viewer_scrubs_and_plays_through_an_hour(walk, page):
    short = mocap.reconstruct(walk[0])
    hour = short[np.tile(np.arange(len(short)), 1800)]
    frame = np.repeat(np.arange(108_000), 2)
    viewer = Viewer(ViewerStage("hour", replace(hour, frame=frame, time_s=frame / 30)), port=0)
    try:
        assert viewer.server.get_host() == "127.0.0.1"
        page.goto(viewer.url)
        first, caption = shown(page, 0), page.locator("input[disabled]").first
        number = page.locator("input[inputmode]").first
        number.fill("107999")
        expect(caption).to_have_value("frame 107999, 3599.97 s, simulated")
        assert any(np.abs(shown(page, 0) - first).max() > 10 for _ in range(20))
        number.fill("600")
        expect(caption).to_have_value("frame 600, 20.00 s, simulated")
        page.get_by_role("checkbox").first.click()
        expect(caption).not_to_have_value("frame 600, 20.00 s, simulated")
        assert 600 < viewer.instant < 1500
    finally:
        viewer.stop()


def test_the_viewer_shows_the_video(folder, page):
    write_video(folder / "videos" / "cam00.mp4", [np.full((960, 1280, 3), (255, 0, 255), np.uint8)] * 60, 30)
    viewer = Viewer(open_stage(folder), port=0)
    try:
        page.goto(viewer.url)
        shown(page, 1)
        assert any((shot(page)[:, 600:, 1] < 30).mean() > 0.15 for _ in range(20))
    finally:
        viewer.stop()


def test_open3d_shows_the_same(folder):
    pytest.importorskip("open3d")
    if not os.environ.get("DISPLAY"):
        pytest.skip("there is no display")
    from mocap.view.window import Open3DWindow

    window = Open3DWindow(open_stage(folder))
    places = []
    for instant in (0, 59):
        window.show(instant)
        window.visualizer.poll_events()
        image = (255 * np.asarray(window.visualizer.capture_screen_float_buffer(True))[..., ::-1]).astype(np.uint8)
        places.append(np.argwhere(pixels_of(image, 0)).mean(0))
    window.visualizer.destroy_window()
    assert np.abs(places[0] - places[1]).max() > 10
