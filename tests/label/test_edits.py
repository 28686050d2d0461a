"""Edits change the cells that they are about, and not a byte more."""

import stat

import cv2
import numpy as np
import pytest

from mocap import InputError
from mocap.formats.calibration.targets_csv import read_targets
from mocap.label.session import Click, Define, LabelSession

SPREADSHEET = (
    "\ufeffLab B, by laser;;;;;;;\r\n"
    "Camera;Target;X (cm);Y (cm);Z (cm);u_px;v_px;Notes\r\n"
    'A;door;-200;30;0,5;326,9;962,1;"côté; ""fenêtre""\nsecond line"\r\n'
    ";;;;;;;\r\n"
    'b;"lamp";;;;16,0;9,8;\r\n'
    "# t8 was knocked over;100;20;0;;;;remeasure\r\n"
)


@pytest.fixture
def edit(tmp_path):
    """Applies edits to a file with this text, or to the one that is there. Returns its text, and the refusals."""
    (tmp_path / "target_images").mkdir()
    for name in ("a", "b"):
        cv2.imwrite(str(tmp_path / "target_images" / f"{name}.png"), np.zeros((30, 40), np.uint8))
    path = tmp_path / "targets.csv"

    def apply(text, *edits):
        if text:
            path.write_bytes(text.encode())
        refused = LabelSession(tmp_path, path).apply(list(edits))["refused"]
        return path.read_bytes().decode(), [each.target for each in refused]

    return apply


def test_a_click_adds_one_row_in_the_file_s_own_style_and_undo_takes_it_away(edit):
    assert edit(SPREADSHEET, Click("b", "door", (1.25, 2))) == (SPREADSHEET + "b;door;-200;30;0,5;1,25;2;\r\n", [])
    assert edit(None, Click("b", "door", None, (1.25, 2))) == (SPREADSHEET, [])


@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        (Click("a", "door", (5.5, 6), (326.9, 962.1)), "326,9;962,1", "5,5;6"),
        (Click("a", "door", None, (326.9, 962.1)), "326,9;962,1", ";"),
        (Click("b", "lamp", None, (16, 9.8)), "16,0;9,8", ";"),
        (Define("DOOR", (1.1, 0.07, 0.015), (-2, 0.3, 0.005)), "-200;30;0,5", "110;7;1,5"),
        (Define("lamp", (1, 2, 3)), '"lamp";;;', '"lamp";100;200;300'),
        (Define("=a;b", None), "remeasure\r\n", 'remeasure\r\n;"\'=a;b";;;;;;\r\n'),
        (Define("door", None), "", ""),
    ],
)
def test_only_the_cells_of_an_edit_change(edit, change, old, new):
    assert edit(SPREADSHEET, change) == (SPREADSHEET.replace(old, new), [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("target,x,y,z,note\nd,0,0,1,hi", "target,x,y,z,note,camera,u_px,v_px\nd,0,0,1,hi,,,\nd,0,0,1,,a,1.5,2\n"),
        ("target x y z\rd  0 0 1\r", 'target x y z camera u_px v_px\rd  0 0 1 "" "" ""\rd  0 0 1 a 1.5 2\r'),
        (
            "target\tx\ty\tz\tcamera\tu\tv\nd\t0\t0\t1\ta\t\t\n",
            "target\tx\ty\tz\tcamera\tu\tv\nd\t0\t0\t1\ta\t1.5\t2\n",
        ),
        ('target,x,y,z,camera,u,v\nd,"0,5",0,1,a,,\n', 'target,x,y,z,camera,u,v\nd,"0,5",0,1,a,"1,5",2\n'),
        (None, "target,x_m,y_m,z_m,camera,u_px,v_px\nd,,,,a,1.5,2\n"),
    ],
)
def test_other_layouts(edit, old, new):
    assert edit(old, Click("a", "d", (1.5, 2))) == (new, [])


def test_edits_of_values_that_have_changed_since_are_refused(edit):
    stale = Click("a", "door", (1, 1)), Click("b", "lamp", None, (1, 1)), Define("door", (0, 0, 0), (1, 1, 1))
    assert edit(SPREADSHEET, *stale) == (SPREADSHEET, ["door", "lamp", "door"])
    assert edit(None, Click("b", "door", (1, 1), picture="another")) == (SPREADSHEET, ["door"])


def test_edits_that_are_sent_twice_count_once(edit):
    edits = Click("b", "door", (1, 1)), Click("b", "door", (2, 2), (1, 1))
    assert edit(SPREADSHEET, *edits) == edit(None, *edits)


def test_a_link_is_written_through_and_permissions_stay(edit, tmp_path):
    (real := tmp_path / "shared.csv").touch(0o640)
    (tmp_path / "targets.csv").symlink_to(real.name)
    edit(SPREADSHEET, Click("b", "door", (1, 2)))
    assert (tmp_path / "targets.csv").is_symlink()
    assert (read_targets(real).clicks_px["b", "door"], stat.S_IMODE(real.stat().st_mode)) == ((1, 2), 0o640)
    real.chmod(0o440)
    with pytest.raises(InputError, match="read-only"):
        edit(None, Click("a", "lamp", (1, 2)))


def test_a_click_is_not_put_inside_an_open_quote(edit, tmp_path):
    text = 'target,x,y,z,camera,u,v,note\nd,0,0,0,,,,"open\n'
    with pytest.raises(InputError, match="quote"):
        edit(text, Click("a", "d", (1, 2)))
    assert (tmp_path / "targets.csv").read_text() == text
