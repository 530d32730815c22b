"""Reading recorded video, with PyAV."""

from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from marinedet.media.frames import Frame
from marinedet.media.images import MAX_PIXELS, BadImageError

TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


def video_stream(container: InputContainer) -> av.VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
        raise av.error.InvalidDataError(0, "It has no video that can be decoded")
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    return stream


def upright(frame: av.VideoFrame, converter: VideoReformatter) -> np.ndarray:
    """BGR, and turned as a player would show it."""
    image = converter.reformat(frame, format="bgr24").to_ndarray()
    turn = TURNS.get(frame.rotation % 360)
    return image if turn is None else cv2.rotate(image, turn)


def recorded_frames(container: InputContainer, source: str, path: Path | None, stride: int) -> Iterator[Frame]:
    """Every `stride`-th frame. It reads on past damage, and raises at the end."""
    stream, converter = video_stream(container), VideoReformatter()
    stream.thread_type = "AUTO"
    fps = float(stream.guessed_rate or stream.average_rate or 25)
    length = (container.duration or 0) / av.time_base
    index, packets, damaged, start = 0, 0, 0, None
    for packet in container.demux(stream):
        packets += packet.size > 0
        try:
            frames = packet.decode()
        except av.FFmpegError:
            damaged += 1
            continue
        damaged += packet.is_corrupt
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            moment = index / fps if frame.pts is None else frame.time
            start = moment if start is None else start
            if index % stride == 0:
                done = min(1.0, (moment - start) / length) if length else 0.0
                yield Frame(upright(frame, converter), source, path, index, moment - start, fps / stride, done)
            index += 1
    # An AVI counts the slots of dropped frames too, so only an MP4's count is one of packets.
    if damaged or not index or ("mp4" in container.format.name and packets < stream.frames - 1):
        raise BadImageError(f"{source} is damaged or cut short: {index} frames of it could be read.")


def video_frames(path: Path, stride: int) -> Iterator[Frame]:
    try:
        # The prefix keeps a colon in the name from being read as a protocol.
        with av.open(f"file:{path.absolute()}", metadata_errors="ignore") as container:
            yield from recorded_frames(container, str(path), path, stride)
    except av.FFmpegError as error:
        raise BadImageError(f"Cannot read {path}: {error.strerror}.") from None
