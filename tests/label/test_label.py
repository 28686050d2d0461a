"""The labelling page in real Chromium, against its own server on loopback."""

import shutil
import threading
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from mocap import InputError
from mocap.calib.targets.clicks import Targets
from mocap.formats.calibration.calibration_toml import save_lenses
from mocap.formats.calibration.intrinsics_toml import read_lenses
from mocap.formats.calibration.targets_csv import read_targets, write_targets
from mocap.label.server import LabelServer
from mocap.label.session import LabelSession


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    servers = []

    def start(folder=tmp_path, port=0):
        servers.append(LabelServer(LabelSession(folder, folder / "targets.csv"), port))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,)).start()
        return servers[-1]

    (tmp_path / "target_images").mkdir()
    yield start
    for server in servers:
        stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


@pytest.fixture
def blank(tmp_path, serve):
    for name in ("a", "b"):
        cv2.imwrite(str(tmp_path / "target_images" / f"{name}.png"), np.full((300, 400), 90, np.uint8))
    (tmp_path / "targets.csv").write_text("Our room\ntarget,x,y,z\n<img src=x>,0,0,0\nsecond,1,0,0\n")
    return serve()


@pytest.fixture
def page(browser):
    context, errors = browser.new_context(viewport={"width": 1330, "height": 900}), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors


def saved(page, tmp_path):
    expect(page.locator("#status")).to_contain_text("Saved")
    return read_targets(tmp_path / "targets.csv").clicks_px


def click(page, pixel):
    x, y = page.evaluate("([u, v]) => [u * view().scale + view().x, v * view().scale + view().y]", list(pixel))
    page.mouse.click(330 + x, y)


def test_treadmill_is_solved_as_it_is_clicked(page, serve, data, tmp_path):
    shutil.copytree(
        data / "treadmill" / "target_images",
        tmp_path / "target_images",
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    save_lenses(
        {n: k.lens for n, k in read_lenses(data / "treadmill" / "calibration.toml").items()},
        tmp_path / "intrinsics.toml",
    )
    true = read_targets(data / "treadmill" / "targets.csv")
    write_targets(tmp_path / "targets.csv", Targets(true.positions_m, {}))
    page.goto(serve().url)
    saved(page, tmp_path)
    for index in range(7):
        click(page, true.clicks_px["cam01", f"t{index}"])
    np.testing.assert_allclose(list(saved(page, tmp_path).values()), list(true.clicks_px.values())[:7], atol=2.5)
    expect(page.locator("#solved")).to_contain_text("Solved")
    expect(page.locator("#solved")).not_to_contain_text("guessed")
    np.testing.assert_allclose(page.evaluate("current().predicted.get('t7')"), true.clicks_px["cam01", "t7"], atol=15)
    click(page, (900, 300))
    expect(page.locator("td.wrong")).to_have_count(1)
    page.screenshot(path=tmp_path / "label.png")


def test_zoom_keyboard_and_undo(page, blank, tmp_path):
    page.goto(blank.url)
    expect(page.locator("#targets td").first).to_have_text("<img src=x>")
    page.mouse.move(330 + 250, 450)  # The picture fills the canvas's width at 2.5 to 1.
    page.mouse.wheel(0, -800)
    page.wait_for_function("() => view().scale > 15")
    page.mouse.click(330 + 250, 450)
    assert saved(page, tmp_path) == {("a", "<img src=x>"): (99.5, 149.5)}
    for key in ("p", "ArrowRight", "Shift+ArrowUp"):
        page.keyboard.press(key)
    assert saved(page, tmp_path) == {("a", "<img src=x>"): (100.5, 149.3)}
    for key in ("Delete", "Control+z", "Control+z", "Control+z", "Control+y", "]", "n"):
        page.keyboard.press(key)
    page.mouse.click(330 + 500, 450)
    assert saved(page, tmp_path) == {("a", "<img src=x>"): (100.5, 149.5), ("b", "second"): (199.5, 149.5)}
    assert (tmp_path / "targets.csv.bak").read_text().startswith("Our room")


def test_a_target_is_added_on_the_page(page, blank, tmp_path):
    page.goto(blank.url)
    saved(page, tmp_path)
    for field, value in {"name": "door", "x": "1,5", "y": "-2", "z": "0"}.items():
        page.get_by_label(field, exact=True).fill(value)
    page.keyboard.press("Enter")
    click(page, (10, 10))
    assert list(saved(page, tmp_path)) == [("a", "door")]
    assert read_targets(tmp_path / "targets.csv").positions_m["door"] == (1.5, -2, 0)


def test_no_click_is_lost_to_a_broken_file_a_lost_connection_or_a_reload(page, blank, tmp_path):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(blank.url)
    saved(page, tmp_path)
    good = (tmp_path / "targets.csv").read_text()
    (tmp_path / "targets.csv").write_text(good + "half,1\n")
    click(page, (10, 10))
    expect(page.locator("#status")).to_contain_text("line 5")
    page.route("**/edits", lambda route: route.abort())
    (tmp_path / "targets.csv").write_text(good + "third,1,1,1\n")
    click(page, (20, 20))
    page.reload()
    page.unroute("**/edits")
    assert len(saved(page, tmp_path)) == 2
    assert "third" in read_targets(tmp_path / "targets.csv").positions_m


def test_clicks_made_while_the_server_is_down_are_saved_after_a_restart(page, blank, serve, tmp_path):
    page.goto(blank.url)
    saved(page, tmp_path)
    stop(blank)
    click(page, (10, 10))
    expect(page.locator("#status")).to_contain_text("does not answer")
    again = serve()
    assert list(saved(page, tmp_path)) == [("a", "<img src=x>")]
    stop(again)
    click(page, (20, 20))
    other = page.context.new_page()
    page.close()
    other.goto(serve().url)
    assert len(saved(other, tmp_path)) == 2


def test_unsaved_clicks_stay_out_of_another_lab_on_the_same_port(page, blank, serve, tmp_path, monkeypatch):
    stop(blank)
    for lab in ("one", "two"):
        shutil.copytree(tmp_path / "target_images", tmp_path / lab / "target_images")
        shutil.copy(tmp_path / "targets.csv", tmp_path / lab)
    monkeypatch.chdir(tmp_path / "one")  # So both files are called targets.csv.
    one = serve(Path())
    page.goto(one.url)
    saved(page, tmp_path / "one")
    stop(one)
    click(page, (10, 10))
    monkeypatch.chdir(tmp_path / "two")
    two, other = serve(Path(), one.server_port), page.context.new_page()
    expect(page.locator("#status")).to_contain_text("another file")
    other.goto(two.url)
    assert not saved(other, tmp_path / "two")
    stop(two)
    monkeypatch.chdir(tmp_path / "one")
    serve(Path())
    assert len(saved(page, tmp_path / "one")) == 1


def test_a_stale_tab_overwrites_nothing(page, blank, tmp_path):
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(blank.url)
        saved(tab, tmp_path)
    click(other, (10, 10))
    newer = saved(other, tmp_path)
    click(page, (200, 200))
    expect(page.locator("#refused")).to_contain_text("<img src=x> in a was not applied")
    page.keyboard.press("Control+z")
    assert saved(page, tmp_path) == newer
    click(page, (200, 200))  # Now it has seen the other's.
    newer = saved(page, tmp_path)
    np.testing.assert_allclose(newer["a", "<img src=x>"], (200, 200), atol=0.5)
    expect(page.locator("#refused")).to_be_empty()
    other.keyboard.press("Control+z")
    assert saved(other, tmp_path) == newer


def test_entering_a_name_that_exists_goes_to_it(page, blank, tmp_path):
    page.goto(blank.url)
    saved(page, tmp_path)
    page.get_by_label("name", exact=True).fill("Second")
    page.keyboard.press("Enter")
    click(page, (10, 10))
    assert list(saved(page, tmp_path)) == [("a", "second")]
    assert read_targets(tmp_path / "targets.csv").positions_m["second"] == (1, 0, 0)


def test_only_the_printed_address_is_served(blank):
    fetch, root = build_opener(ProxyHandler({})).open, f"http://127.0.0.1:{blank.server_port}"
    assert (blank.server_address[0], fetch(blank.url + "0.png").status) == ("127.0.0.1", 200)
    for url, body in (
        (f"{root}/", None),
        (f"{root}/x/0.png", None),
        (f"{root}/x/edits", b"[]"),
        (blank.url + "../targets.csv", None),
    ):
        with pytest.raises(HTTPError, match="404"):
            fetch(url, body)


def test_a_folder_without_pictures(tmp_path):
    with pytest.raises(InputError, match="target_images"):
        LabelSession(tmp_path, tmp_path / "targets.csv")
