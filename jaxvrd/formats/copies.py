"""Copies a video's packets into a file for a browser, which is much faster than encoding its frames again."""

from pathlib import Path
from typing import Any

from jaxvrd.formats.containers import opened
from jaxvrd.formats.tones import HLG, PQ
from jaxvrd.formats.videos import VideoSource, writing_mp4

_MAX_BIT_RATE = 8_000_000  # bits a second; above it, encoding is worth its time because the file gets much smaller


def copy_if_playable(source: VideoSource, path: Path, longest_side: int) -> bool:
    """Copies the video without sound or tags, if a browser would show it as `source` does. Returns whether it did.

    Args:
        source: a video that has been read once, so that any damage is known.
        path: an MP4 file.
        longest_side: the most pixels of a side.
    """
    if source.lost_until or source.path.suffix.lower() not in (".mp4", ".m4v", ".mov") or not source.path.is_file():
        return False
    with opened(source.path) as stream:
        if not _is_playable(stream, longest_side):
            return False
    with opened(source.path) as stream, writing_mp4(path) as container:
        copy = container.add_stream_from_template(stream)
        for packet in stream.container.demux(stream):
            if packet.size:
                packet.stream = copy
                container.mux(packet)
    return True


def _is_playable(stream: Any, longest_side: int) -> bool:
    """Whether the stream is plain H.264: upright, with square pixels, from second 0, and with no trimmed frame."""
    codec = stream.codec_context
    is_plain = codec.name == "h264" and codec.pix_fmt == "yuv420p" and float(stream.sample_aspect_ratio or 1) == 1
    is_small = max(codec.width, codec.height) <= longest_side and (codec.bit_rate or 0) <= _MAX_BIT_RATE
    if not (is_plain and is_small):
        return False
    first = None
    stamps = []
    for packet in stream.container.demux(stream):
        if packet.size:
            if packet.is_discard or packet.pts is None or packet.dts is None:
                return False
            stamps.append(packet.dts)
        if first is None:
            first = next(iter(packet.decode()), None)
    if first is None or stamps != sorted(set(stamps)):
        return False
    return first.pts == 0 and first.color_trc not in (PQ, HLG) and first.side_data.get("DISPLAYMATRIX") is None
