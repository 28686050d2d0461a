import codecs
import json

import h5py
import numpy as np
import pytest

from mocap import Detections, InputError
from mocap.formats.frame_names import frame_number
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.poses2d.read_ahead import reading_ahead

JOINTS = ("nose", "left_hip", "right_hip")
KEYPOINTS = np.random.default_rng(0).uniform(0.1, [600, 400, 1], (4, 3, 3)).round(2)
KEYPOINTS[1, 2] = np.nan
SEEN = Detections.gather([(np.array([0, 2, 2, 10]), KEYPOINTS)], range(11))


def by_frame(detections):
    return [(int(frame), detections.take(np.array([frame]))[1].astype(float)) for frame in detections.frames]


def flat(person):
    return np.nan_to_num(person).ravel().tolist()


def dump(path, value):
    path.write_text(json.dumps(value, indent=1))


def alphapose_list(path, detections, joints, image=lambda frame: f"{frame}.jpg"):
    records = [
        {"image_id": image(f), "keypoints": flat(p), "idx": [0.0]} for f, people in by_frame(detections) for p in people
    ]
    dump(path, sorted(records, key=lambda record: str(record["image_id"])))


def alphapose_eval(path, detections, joints):
    alphapose_list(path, detections, joints, int)


def alphapose_open(path, detections, joints, group="people", key="pose_keypoints_2d"):
    dump(
        path, {f"cam2_{f}.png": {"version": 0.1, group: [{key: flat(p)} for p in ps]} for f, ps in by_frame(detections)}
    )


def alphapose_cmu(path, detections, joints):
    alphapose_open(path, detections, joints, "bodies", "joints")


def alphapose_folder(path, detections, joints):
    (path / "sep-json").mkdir(parents=True)
    alphapose_list(path / "alphapose-results.json", detections, joints)


def openpose(path, detections, joints):
    path.mkdir()
    for frame, people in by_frame(detections):
        dump(path / f"take1_{frame}_keypoints.json", {"people": [{"pose_keypoints_2d": flat(p)} for p in people]})


def pose2sim(path, detections, joints):
    """NaN for missing, and placeholders for people who are not in the frame."""
    path.mkdir()
    for frame, people in by_frame(detections):
        records = [{"pose_keypoints_2d": p.ravel().tolist()} for p in people]
        blanks = [{}, {"pose_keypoints_2d": []}, {"pose_keypoints_2d": [np.nan] * 9}]
        dump(path / f"cam01.{frame:04}.json", {"people": blanks + records})


def mmpose_frames(detections, first):
    def instance(person, box=(5, 5, 90, 90), score=0.9):
        return {
            "keypoints": person[:, :2].tolist(),
            "keypoint_scores": person[:, 2].tolist(),
            "bbox": [box],
            "bbox_score": score,
        }

    phantom = instance(KEYPOINTS[0], (0, 0, 640, 480), 1.0)
    return [
        {"frame_id": f + first, "instances": [instance(p) for p in ps] or [phantom]} for f, ps in by_frame(detections)
    ]


def mmpose_inferencer(path, detections, joints):
    dump(path, mmpose_frames(detections, 0))


def mmpose_demo(path, detections, joints):
    meta = {"keypoint_id2name": dict(enumerate(joints)), "skeleton_links": [[1, 2]], "sigmas": {"__ndarray__": [0.1]}}
    dump(path, {"meta_info": meta, "instance_info": mmpose_frames(detections, 1)})


def padded(detections):
    """(frame, individual, joint, 3)."""
    table = np.full(
        (len(detections.frames), detections.counts(detections.frames).max(), *detections.keypoints.shape[1:]), np.nan
    )
    for frame, people in by_frame(detections):
        table[frame, : len(people)] = people
    return table


def deeplabcut(path, detections, joints):
    table = padded(detections)
    columns = [(f"ind{i}", j, c) for i in range(table.shape[1]) for j in joints for c in ("x", "y", "likelihood")]
    columns += [("single", "corner", c) for c in ("x", "y", "likelihood")]
    rows = [["scorer"] + ["DLC_resnet"] * len(columns)]
    rows += [
        [name, *cells]
        for name, cells in zip(("individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True)
    ]
    rows += [
        [frame, *("" if np.isnan(v) else f"{v:.4f}" for v in row.ravel()), 1, 2, 1] for frame, row in enumerate(table)
    ]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def deeplabcut_from_a_spreadsheet(path, detections, joints):
    deeplabcut(path, detections, joints)
    text = "Trial 3\n\n" + path.read_text().replace(",", ";").replace(".", ",").replace("scorer", "Scorer") + ";;;\n"
    path.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())


def sleap(path, detections, joints):
    table = padded(detections)
    with h5py.File(path, "w") as file:
        file["tracks"], file["point_scores"] = table[..., :2].transpose(1, 3, 2, 0), table[..., 2].transpose(1, 2, 0)
        file["node_names"], file["edge_inds"] = np.array(joints, "S"), [[1, 2]]


NAMED = [mmpose_demo, deeplabcut, deeplabcut_from_a_spreadsheet, sleap]
UNNAMED = [
    alphapose_list,
    alphapose_eval,
    alphapose_open,
    alphapose_cmu,
    alphapose_folder,
    openpose,
    pose2sim,
    mmpose_inferencer,
]


@pytest.mark.parametrize("write", NAMED + UNNAMED)
def test_every_format_is_recognised_by_content_and_reads_alike(write, tmp_path):
    write(tmp_path / "cam", SEEN, JOINTS)
    found = read_poses2d(tmp_path / "cam")
    counts, keypoints = found.detections.take(np.arange(12))
    assert list(counts) == [1, 0, 2, 0, 0, 0, 0, 0, 0, 0, 1, 0]
    np.testing.assert_allclose(keypoints, KEYPOINTS, rtol=1e-6)
    assert found.joints == (JOINTS if write in NAMED else ())


def test_deeplabcut_labels_have_no_likelihood_and_name_their_images(tmp_path):
    (tmp_path / "a.csv").write_text(
        "scorer,,,me,me\nbodyparts,,,nose,nose\ncoords,,,x,y\nlabeled-data,v1,img007.png,3,4\n"
    )
    detections = read_poses2d(tmp_path / "a.csv").detections
    assert (detections.frame.tolist(), detections.keypoints.tolist()) == ([7], [[[3, 4, 1]]])


def test_sleap_points_that_a_user_placed_count(tmp_path):
    sleap(tmp_path / "a.h5", SEEN, JOINTS)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["point_scores"][0, 0, 0] = np.nan
    assert read_poses2d(tmp_path / "a.h5").detections.keypoints[0, 0, 2] == 1


@pytest.mark.parametrize(
    ("name", "frame"),
    [
        ("2.json", 2),
        ("0_000000000289_keypoints.json", 289),
        ("cam01.0080.json", 80),
        ("a1_17.jp2", 17),
        ("5", 5),
        ("f9_left.png", 9),
    ],
)
def test_frame_numbers(name, frame):
    assert frame_number(name) == frame


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[{"image_id": "0.jpg", "keypoints": [1, 2, 1]}, {"image_id": "1.jpg", "keypoints": [1, 2, 1, 3, 4, 1]}]',
            "frame 1: a person has 6",
        ),
        ('[{"image_id": "0.jpg", "keypoints": [1, 2, 1, 4]}]', "x, y and a score"),
        ('[{"image_id": "4.jpg", "keypoints": [1, "a", 1]}]', "frame 4: keypoints must be numbers"),
        ('[{"image_id": "left.jpg", "keypoints": [1, 2, 1]}]', "holds no frame number"),
        (
            '[{"image_id": "a1.jpg", "keypoints": [1, 2, 1]}, {"image_id": "b1.jpg", "keypoints": [1, 2, 1]}]',
            "both frame 1",
        ),
        ('[{"image_id": "0.jpg"}]', "keypoints"),
        ('[{"image_id": "0.jpg", "keypoints": [1, 2, 1],}]', "byte 46"),
        ('{"cameras": ["%s"]}' % ("x" * 100), "no 2D poses that we recognise"),
        ('[{"image_id": 0, "keypoints": ' + "[" * 100_000, "nested too deeply"),
        ("frame,x,y\n0,1,2\n", "scorer"),
        ("scorer,a,a\nbodyparts,n,n\ncoords,x,y\n0,1,abc\n", "line 4, column 3.*'abc'"),
        ("scorer,a,a\nbodyparts,n,n\ncoords,x,y\n0,1,2\n1,3", "line 5.*cut off"),
    ],
    ids=range(12),
)
def test_bad_files_are_named_with_the_place(tmp_path, text, message):
    (tmp_path / "cam.json").write_text(text)
    with pytest.raises(InputError, match=f"cam.json: .*{message}"):
        read_poses2d(tmp_path / "cam.json")


def test_a_bad_file_in_a_folder_is_named(tmp_path):
    openpose(tmp_path / "cam", SEEN, JOINTS)
    (tmp_path / "cam" / "take1_2_keypoints.json").write_text('{"people": [{"pose_')
    with pytest.raises(InputError, match=r"cam: take1_2_keypoints\.json: the JSON is cut off"):
        read_poses2d(tmp_path / "cam")
    (tmp_path / "cam" / "take2_2_keypoints.json").write_text('{"people": []}')
    with pytest.raises(InputError, match="both frame 2"):
        read_poses2d(tmp_path / "cam")


def test_reading_ahead_gives_the_same_poses_and_the_same_errors(tmp_path):
    writers = {"a": alphapose_list, "b": deeplabcut, "c": openpose, "d": alphapose_list, "e": sleap}
    for name, write in writers.items():
        write(tmp_path / name, SEEN, JOINTS)
    (tmp_path / "a").write_text("[]")
    (tmp_path / "b").write_text('[{"image_id"')  # Its reader stops here, and leaves "d" undone.
    with reading_ahead(sorted(tmp_path.iterdir())) as read:
        assert len(read(tmp_path / "a").detections) == 0
        for name in "cde":
            np.testing.assert_allclose(read(tmp_path / name).detections.take(np.arange(12))[1], KEYPOINTS, rtol=1e-6)
        assert read(tmp_path / "e").joints == JOINTS
        with pytest.raises(InputError, match="b: the JSON is cut off"):
            read(tmp_path / "b")
