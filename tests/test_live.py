import json
import shutil
import signal
import subprocess
import time
from itertools import islice
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import pytest
from conftest import command
from footage import read_video, write_video
from hypothesis import given
from hypothesis import strategies as st
from streaming import PASSWORD, RtspCamera, WebCamera, number_of, numbered, wait_for

import marinedet
from marinedet import Detector, MarinedetError, Results, SourceEvent
from marinedet.inference import writers
from marinedet.urls import redacted


@pytest.fixture
def rtsp(tmp_path_factory):
    if not (program := shutil.which("mediamtx")):
        pytest.skip("needs the RTSP server MediaMTX on the PATH; .ci/run installs it from conda-forge")
    camera = RtspCamera(program, tmp_path_factory.mktemp("rtsp"))
    camera.start()
    yield camera
    camera.kill()


@pytest.fixture
def web():
    camera = WebCamera()
    yield camera
    camera.shutdown()
    camera.server_close()


def test_a_server_killed_and_restarted_at_another_resolution(gddet, rtsp):
    path = Path("runs/predict/predictions.jsonl")

    def lines():
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    run = command("predict", model=gddet.last, source=rtsp.url, save_json=True)
    with subprocess.Popen(run, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            wait_for(lambda: len(lines()) > 10, 90)
            rtsp.kill()
            wait_for(lambda: "event" in lines()[-1])
            rtsp.start(256, 256)
            wait_for(lambda: sum(line.get("width") == 256 for line in lines()) > 10)
        finally:
            process.send_signal(signal.SIGTERM)
        said = process.stdout.read()
    assert process.returncode == 130
    story = [line.get("event") or line["width"] for line in lines()]
    assert list(dict.fromkeys(story)) == [320, "source_lost", "source_restored", 256]
    assert story[story.index("source_lost") + 1] == "source_restored"
    frames = [line for line in lines() if "event" not in line]
    assert frames[-1]["frame"] + 1 == len(frames) + sum(line["dropped"] for line in frames)
    assert all(0 < line["age"] < 30 for line in frames)
    videos = sorted(path.parent.glob("*.mp4"))
    assert [len(read_video(video)) for video in videos] == [story.count(320), story.count(256)]
    assert "Lost rtsp://127.0.0.1" in said
    assert PASSWORD not in said + path.read_text() + str(videos)


def test_a_slow_consumer_always_gets_the_newest_frame(gddet, rtsp):
    detector, behind, dropped = Detector(gddet.last), [], 0
    detector(numbered(0, 320, 192))
    results = detector(rtsp.url)
    next(results)
    for _ in range(8):
        time.sleep(0.2)
        latest, result = rtsp.sent, next(results)
        behind.append(latest - number_of(result.orig_img))
        dropped += result.dropped
    assert median(behind) <= 2
    assert dropped > 16


def test_a_wrong_password_is_an_error_that_does_not_repeat_it(gddet, rtsp):
    done = subprocess.run(
        command("predict", model=gddet.last, source=rtsp.url.replace("crew", "x")), capture_output=True
    )
    assert (done.returncode, b"401" in done.stderr, PASSWORD.encode() in done.stdout + done.stderr) == (1, True, False)


def test_a_frozen_stream_times_out_and_comes_back_at_another_size(gddet, web):
    news = Detector(gddet.last, timeout=0.5).stream(f"{web.url}/live?pwd=1234&channel=2", events=True)
    assert next(news).source == f"{web.url}/live?***&channel=2"
    web.size = (96, 128)
    assert (128, 96) in (result.orig_shape for result in islice(news, 100))
    web.frozen = True
    assert next(item for item in news if isinstance(item, SourceEvent)).event == "source_lost"
    web.frozen = False
    assert next(news).event == "source_restored"
    assert isinstance(next(news), Results)


def test_files_on_a_web_server_are_read_whole_and_end(gddet, web):
    frames = [numbered(number, 160, 96) for number in range(30)]
    web.files["/a.mp4"] = write_video(Path("a.mp4"), frames, movflags="faststart").read_bytes()
    web.files["/a.jpg"] = cv2.imencode(".jpg", frames[7])[1].tobytes()
    detector = Detector(gddet.last)
    assert [number_of(result.orig_img) for result in detector(f"{web.url}/a.mp4")] == list(range(30))
    assert [number_of(result.orig_img) for result in detector(f"{web.url}/a.jpg")] == [7]
    web.files["/a.ts"] = write_video(Path("a.ts"), frames).read_bytes()
    assert len(list(detector(web.url.replace("//", "//me:[odd@") + "/a.ts"))) == 30
    with pytest.raises(MarinedetError, match="404") as error:
        next(detector(web.url.replace("//", f"//me:{PASSWORD}@") + "/none"))
    assert (PASSWORD in str(error.value), error.value.__context__) == (False, None)


@pytest.fixture
def unplugged_webcam(monkeypatch):
    """In place of OpenCV's device: it gives 20 frames, and after that cannot be opened."""
    frames = iter(range(20))

    class Device:
        def __init__(self, number):
            self.isOpened, self.release = lambda: number == 3, lambda: None

        def read(self):
            time.sleep(0.02)
            return (False, None) if next(frames, None) is None else (True, np.zeros((96, 160, 3), np.uint8))

    monkeypatch.setattr(cv2, "VideoCapture", Device)


def test_a_webcam_is_live_too_and_reconnect_bounds_the_wait(gddet, unplugged_webcam, cli):
    assert "Cannot open webcam 1" in cli("predict", model=gddet.last, source=1, save=False).output
    result = cli("predict", model=gddet.last, source=3, save_json=True, reconnect=0.2)
    assert (result.exit_code, "webcam 3 was lost" in result.output) == (1, True)
    *frames, last = map(json.loads, Path("runs/predict/predictions.jsonl").read_text().splitlines())
    assert (last["event"], "detections" in last) == ("source_lost", False)
    assert len(read_video(next(Path("runs/predict").glob("webcam 3_*.mp4")))) == len(frames) > 0


def test_a_restart_keeps_the_log_and_can_wait_for_an_absent_camera(gddet, unplugged_webcam):
    logs = []
    for _ in range(2):
        with pytest.raises(MarinedetError, match="not back within"):
            marinedet.predict(model=gddet.last, source=3, save_json=True, save=False, reconnect=0.1, exist_ok=True)
        logs.append(Path("runs/predict/predictions.jsonl").read_text())
    assert json.loads(logs[1].removeprefix(logs[0]))["event"] == "source_lost"


def test_a_filling_disk_stops_the_video_but_not_the_detections(gddet, unplugged_webcam, monkeypatch):
    monkeypatch.setattr(writers, "SPARE_BYTES", 1 << 60)
    with pytest.raises(MarinedetError, match="was lost"):
        marinedet.predict(model=gddet.last, source=3, save_json=True, reconnect=0)
    assert [path.name for path in Path("runs/predict").iterdir()] == ["predictions.jsonl"]
    assert "detections" in Path("runs/predict/predictions.jsonl").read_text()


@given(
    st.text("@:/?#=%!&[ ", max_size=4),
    st.sampled_from(["u:{}@cam/1", "cam/1?pwd={}", "cam?pwd={}", "cam/user=a_password={}_channel=1"]),
)
def test_no_part_of_a_password_survives(odd, place):
    assert "Zq" not in redacted("rtsp://" + place.format(f"Zq{odd}Zq"))


@pytest.mark.parametrize(
    "words", ["rtsp://u:{}@cam/a", "source=rtps://u:{}@cam", "source=rtsp:/u:{}@cam", "conf=rtsp://u:{}@c"]
)
def test_mistakes_do_not_repeat_a_password(cli, words):
    result = cli("predict", words.format(PASSWORD))
    assert (result.exit_code, PASSWORD in result.output) == (1, False)
