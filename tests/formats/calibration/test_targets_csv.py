from pathlib import Path

import numpy as np
import pytest

from mocap import InputError
from mocap.calib.targets.clicks import Targets
from mocap.formats.calibration.intrinsics_toml import read_lenses
from mocap.formats.calibration.targets_csv import read_targets, write_targets

HEADER = "target,x_m,y_m,z_m,camera,u_px,v_px\n"
TARGETS = Targets(
    {"a": (1.5, 0, 0.25), "b": None, "c": (0, 0, 1)},
    {("left", "a"): (3.5, 4), ("right", "a"): (5, 6), ("left", "b"): (7, 8)},
)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a,1.5,0,0.25,left,3.5,4\na,1.5,0,0.25,right,5,6\nb,,,,left,7,8\nc,0,0,1,,,\n",
        "Room 2\n\nCamera;Target;X (cm);Y (cm);Z "
        "(cm);u;v;remark\nleft;a;150;0;25;3,5;4;x\n;;;;;;;\nright;A;;;;5;6;\nLEFT; b ;;;;7;8;\nleft;c;0;0;100;;;\n",
    ],
)
def test_clean_and_typed_files_read_alike(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_targets(tmp_path / "t.csv") == TARGETS


def test_names_stay_text_through_a_round_trip(tmp_path):
    targets = Targets({'=1+1,"x"': (1, 2, 3), "# 1": None}, {("@cam", '=1+1,"x"'): (1, 2)})
    write_targets(tmp_path / "t.csv", targets)
    assert "'=1+1" in (tmp_path / "t.csv").read_text()
    assert read_targets(tmp_path / "t.csv") == targets


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,2,3,l,1,1\na,1,2,4,r,1,1\n", "lines 2 and 3 give target a different"),
        ("a,1,2,3,l,1,1\na,1,2,3,l,9,1\n", "both place target a in camera l"),
        ("a,1,,3,l,1,1\n", r"line 2, column 3 \(y_m\)"),
        ("a,1,2,3,,1,1\n", "no camera"),
        (",1,2,3,l,1,1\n", "must be a name"),
        ("a,1 mm,2,3,l,1,1\n", "'1 mm' must be a number"),
        ('a,1,2,3,l,1.5,1\nb,1,2,3,l,"1,437",1\n', "thousands or decimals"),
    ],
)
def test_faults_are_located(tmp_path, rows, message):
    (tmp_path / "t.csv").write_text(HEADER + rows)
    with pytest.raises(InputError, match=f"t.csv: .*{message}"):
        read_targets(tmp_path / "t.csv")


@pytest.mark.parametrize("cell", ["1,437.6", "1.437,6", "1\N{NO-BREAK SPACE}437,6", "1437.6 px", "\uff11437.6"])
def test_numbers_as_spreadsheets_show_them(tmp_path, cell):
    (tmp_path / "t.csv").write_text(f'{HEADER}a,-2.0 m,0,0,left,"{cell}",4\n')
    assert read_targets(tmp_path / "t.csv") == Targets({"a": (-2, 0, 0)}, {("left", "a"): (1437.6, 4)})


def test_version_1_files_of_an_environment_open_whole():
    stored = Path(__file__).parents[1] / "stored" / "environment_v1"
    assert read_targets(stored / "targets.csv") == TARGETS
    known = read_lenses(stored / "intrinsics.toml")["left"]
    assert (known.lens.size_px, known.lens.focal_px, known.lens.distortions[0]) == ((640, 480), 500, -0.25)
    np.testing.assert_array_equal(known.covariance, np.eye(13))
