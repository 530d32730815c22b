"""Reading recorded video, with PyAV."""

import math
from collections.abc import Iterator
from fractions import Fraction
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


def upright(frame: av.VideoFrame, converter: VideoReformatter, stream_aspect: Fraction | None) -> np.ndarray:
    """BGR, with square pixels, and turned as a player would show it."""
    image = converter.reformat(frame, round(frame.width * (stream_aspect or 1)), format="bgr24").to_ndarray()
    turn = TURNS.get(frame.rotation % 360)
    return image if turn is None else cv2.rotate(image, turn)


def recorded_frames(container: InputContainer, source: str, path: Path | None, stride: int) -> Iterator[Frame]:
    """Every `stride`-th frame. It reads on past damage, and raises at the end."""
    stream, converter = video_stream(container), VideoReformatter()
    stream.thread_type = "AUTO"
    fps = float(stream.guessed_rate or stream.average_rate or 25)
    length = (container.duration or 0) / av.time_base
    index, packets, damaged, reached, position, before = 0, 0, 0, 0.0, 0.0, None
    for packet in container.demux():
        reached = max(reached, float((packet.pts or 0) * (packet.time_base or 0)))
        if packet.stream.index != stream.index:
            continue
        packets += packet.size > 0
        try:
            frames = packet.decode()
        except av.FFmpegError:
            damaged += 1
            continue
        for frame in frames:
            assert isinstance(frame, av.VideoFrame)
            damaged += frame.is_corrupt
            moment = index / fps if frame.pts is None else frame.time
            if before is not None:
                position += moment - before if moment > before else 1 / fps  # a clock may be reset within a file
            if index % stride == 0:
                image, done = (
                    upright(frame, converter, stream.sample_aspect_ratio),
                    min(1.0, position / (length or math.inf)),
                )
                yield Frame(image, source, path, index, position, fps / stride, done)
            index, before = index + 1, moment
    # Only these two containers state a length of their own, by which a missing end shows.
    short_mp4 = "mp4" in container.format.name and packets < len(stream.index_entries) - 1
    short_mkv = "matroska" in container.format.name and reached < length - 0.5 - 2 / fps
    if damaged or short_mp4 or short_mkv or not index:
        raise BadImageError(f"{source} is damaged or cut short: {index} frames of it could be read.")


def video_frames(path: Path, stride: int) -> Iterator[Frame]:
    try:
        # The prefix keeps a colon in the name from being read as a protocol.
        with av.open(f"file:{path.absolute()}", metadata_errors="ignore") as container:
            yield from recorded_frames(container, str(path), path, stride)
    except av.FFmpegError as error:
        raise BadImageError(f"Cannot read {path}: {error.strerror}.") from None
