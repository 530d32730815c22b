import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import command
from footage import read_video, write_video

import marinedet
from marinedet import Detector, MarinedetError
from marinedet.boxes import pairwise_iou
from marinedet.data.load import load_dataset
from marinedet.inference import detector as detector_module
from marinedet.media.images import read_image, write_image
from marinedet.media.recording import Recording


@pytest.fixture(scope="module")
def record(scenes):
    return max(load_dataset(str(scenes)).split("train"), key=lambda record: len(record.labels))


@pytest.fixture(scope="module")
def scene(record):
    return read_image(record.path)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_a_video_gives_a_line_per_frame_and_a_video_of_the_same_length(gddet, scene, record):
    write_video(Path("in/12:30 é.mov"), [scene] * 5 + [scene * 0] * 7)
    result = marinedet.predict(model=gddet.last, source="in", save_json=True, vid_stride=2)
    found = lines(result.folder / "predictions.jsonl")
    assert [(line["frame"], line["position"]) for line in found] == [(n, n / 10) for n in range(0, 12, 2)]
    assert [bool(line["detections"]) for line in found] == [True] * 3 + [False] * 3
    assert abs(found[0]["timestamp"] - time.time()) < 60
    assert pairwise_iou(np.array([list(found[0]["detections"][0]["box"].values())]), record.boxes).max() > 0.6
    saved = read_video(result.folder / "12:30 é.mp4")
    assert [moment for moment, _ in saved] == pytest.approx([n / 10 for n in range(0, 12, 2)])
    change = saved[0][1].astype(int) - scene
    assert np.abs(np.median(change, axis=(0, 1))).max() <= 4 < np.abs(change).max() / 20  # true colours, and boxes
    assert cv2.VideoCapture(str((result.folder / "12:30 é.mp4").absolute())).get(cv2.CAP_PROP_FRAME_COUNT) == 6


def test_a_phone_video_is_turned_upright(gddet, scene):
    path = write_video(Path("turned.mp4"), [np.rot90(scene)] * 2, rotation=-90)
    first, _ = Detector(gddet.last)(path)
    assert cv2.absdiff(first.orig_img, scene).mean() < 4


def test_time_runs_on_through_a_clock_reset(gddet, scene):
    Path("joined.ts").write_bytes(2 * write_video(Path("part.ts"), [scene] * 10).read_bytes())
    assert [result.position for result in Detector(gddet.last)("joined.ts")] == pytest.approx(np.arange(20) / 10)


def test_odd_sides_are_recorded():
    recording = Recording(Path("odd.mp4"), frame := np.full((65, 99, 3), 200, np.uint8), 0, None)
    recording.write(frame, 0)
    recording.close()
    assert read_video("odd.mp4")[0][1].shape == (66, 100, 3)


def test_damaged_videos_are_named_and_the_rest_go_on(gddet, scene, cli):
    noise = [np.random.default_rng(n).integers(0, 255, scene.shape, np.uint8) for n in range(20)]
    whole = write_video(Path("in/whole.mp4"), noise, movflags="faststart").read_bytes()
    Path("in/cut.mp4").write_bytes(whole[: len(whole) // 2])
    whole = write_video(Path("whole.mkv"), noise).read_bytes()
    Path("in/cut.mkv").write_bytes(whole[: len(whole) // 2])
    Path("in/empty.avi").touch()
    result = cli("predict", model=gddet.last, source="in", save_json=True)
    assert result.exit_code == 1
    assert "cut.mp4 is damaged or cut short" in result.output
    assert "3 files could not be read" in result.output
    sources = [Path(line["source"]).name for line in lines("runs/predict/predictions.jsonl")]
    assert (sources.count("whole.mp4"), 0 < sources.count("cut.mp4") < 20) == (20, True)


def test_labels_and_crops_of_namesakes_stay_apart(gddet, scene, record):
    for name in ("a.jpg", "a.png", "clip_0.png", "sub/a.png"):
        write_image(Path("in", name), scene)
    write_video(Path("in/clip.mp4"), [scene])
    write_video(Path("in/clip.avi"), [scene], codec="mjpeg")
    folder = marinedet.predict(model=gddet.last, source="in", save_txt=True, save_conf=True, save_crop=True).folder
    names = sorted(path.relative_to(folder / "labels").as_posix() for path in folder.rglob("*.txt"))
    assert names == ["a.jpg.txt", "a.png.txt", "clip.avi_0.txt", "clip.mp4_0.txt", "clip_0.txt", "sub/a.txt"]
    assert sorted(path.name for path in folder.glob("*.mp4")) == ["clip.avi.mp4", "clip.mp4"]
    (result,) = Detector(gddet.last)("in/sub/a.png")
    rows = np.loadtxt(folder / "labels/sub/a.txt", ndmin=2)
    np.testing.assert_allclose(rows[:, 1:5] * [192, 128, 192, 128], result.boxes.xywh, atol=0.01)
    np.testing.assert_allclose(rows[:, [0, 5]].T, [result.boxes.cls, result.boxes.conf], atol=1e-5)
    assert len(list(folder.glob("crops/*/sub/a-*.jpg"))) == len(result) > 0


def test_a_list_file_as_windows_saves_it(gddet, record):
    for name in ("lists/near by/a.jpg", "b.jpg"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(record.path, name)
    Path("lists/todo.txt").write_text(
        f'\ufeff# mine\r\n"near by\\a.jpg"\r\n\r\nb.jpg \r\ngone.jpg\r\n{record.path}', "utf-8"
    )
    result = marinedet.predict(model=gddet.last, source="lists/todo.txt", save=False)
    assert (result.images, result.failed) == (3, [Path("lists/gone.jpg")])


def test_a_long_video_is_refused_as_a_list_but_streams(gddet, scene, monkeypatch):
    monkeypatch.setattr(detector_module, "MAX_LISTED_BYTES", 3 * scene.nbytes)
    path, detector = write_video(Path("a.mp4"), [scene] * 9), Detector(gddet.last)
    with pytest.raises(MarinedetError, match="stream=True"):
        detector(path)
    assert [result.frame for result in detector(path, stream=True)] == list(range(9))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_whole_lines_and_playable_video(gddet, scene, number):
    write_video(Path("long.mp4"), [scene] * 1500, fps=5)
    run = command("predict", model=gddet.last, source="long.mp4", save_json="-")
    with subprocess.Popen(run, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        early = [process.stdout.readline() for _ in range(60)]
        process.send_signal(number)
        frames = [json.loads(line)["frame"] for line in early + process.stdout.readlines()]
    assert frames == list(range(len(frames)))
    assert len(frames) < 1500
    if number == signal.SIGKILL:
        assert len(read_video("runs/predict/long.mp4")) >= 40
    else:
        assert (process.returncode, len(read_video("runs/predict/long.mp4"))) == (130, len(frames))


def test_standard_output_holds_only_json_and_a_closed_pipe_is_no_error(gddet, scene):
    write_video(Path("a.mp4"), [scene] * 600)
    run = command("predict", model=gddet.last, source="a.mp4", save_json="-", save=False)
    done = subprocess.run([*run, "vid_stride=200"], capture_output=True, text=True)
    assert [json.loads(line)["frame"] for line in done.stdout.splitlines()] == [0, 200, 400]
    with subprocess.Popen(run, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert not Path("runs").exists()


def test_weather_is_steady_over_a_video_but_its_rain_moves(gddet, scene):
    path = write_video(Path("a.mp4"), [scene] * 3)
    clear, fog, rain = ([r.orig_img for r in Detector(gddet.last, weather=w)(path)] for w in ("clear", "fog", "rain"))
    assert cv2.absdiff(fog[1], fog[2]).mean() < 1 < 10 < cv2.absdiff(fog[1], clear[1]).mean()
    assert cv2.absdiff(rain[1], rain[2]).mean() > 3


@pytest.mark.parametrize("family", ["gddet", "trained"])
def test_the_heat_map_is_hotter_on_the_objects(request, family, record):
    (result,) = Detector(request.getfixturevalue(family).last, heatmap=True)(record.path)
    on_objects = np.zeros(result.orig_shape, bool)
    for left, top, right, bottom in result.boxes.xyxy.round().astype(int):
        on_objects[top:bottom, left:right] = True
    assert result.heatmap.max() == 1
    assert result.heatmap[on_objects].mean() > 1.3 * result.heatmap[~on_objects].mean()


def test_show_without_a_display_says_so(gddet, record, cli, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.delenv("DISPLAY", raising=False)
    result = cli("predict", model=gddet.last, source=record.path, show=True)
    assert (result.exit_code, "needs a display" in result.output) == (1, True)
