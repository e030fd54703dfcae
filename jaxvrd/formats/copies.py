"""Copies a video's packets into a file for a browser, which takes far less than encoding its frames again."""

from pathlib import Path
from typing import Any

import av

from jaxvrd.formats.containers import opened
from jaxvrd.formats.files import replacing
from jaxvrd.formats.tones import HLG, PQ
from jaxvrd.formats.videos import VideoSource

_MOST_BITS = 8_000_000  # a second; above it, encoding is worth its time because the file gets much smaller


def copy_if_playable(source: VideoSource, path: Path, longest_side: int) -> bool:
    """Writes the pictures alone, without sound or tags, if a browser shows them just as `source` does.

    Args:
        source: it has been read once, so that any damage is known.
        path: an MP4 file.
        longest_side: the most pixels of a side.
    """
    if source.lost_until or source.path.suffix.lower() not in (".mp4", ".m4v", ".mov") or not source.path.is_file():
        return False
    with opened(source.path) as stream:
        if not _is_playable(stream, longest_side):
            return False
    with (
        opened(source.path) as stream,
        replacing(path) as temporary,
        # An absolute path is never taken for a protocol.
        av.open(str(Path(temporary).absolute()), "w", "mp4", options={"movflags": "faststart"}) as container,
    ):
        copy = container.add_stream_from_template(stream)
        for packet in stream.container.demux(stream):
            if packet.size:
                packet.stream = copy
                container.mux(packet)
    return True


def _is_playable(stream: Any, longest_side: int) -> bool:
    """It must be plain H.264: upright, with square pixels, from second 0, and with no frame that is trimmed off."""
    codec = stream.codec_context
    is_plain = codec.name == "h264" and codec.pix_fmt == "yuv420p" and float(stream.sample_aspect_ratio or 1) == 1
    is_small = max(codec.width, codec.height) <= longest_side and (codec.bit_rate or 0) <= _MOST_BITS
    if not (is_plain and is_small):
        return False
    first, stamps = None, list[Any]()
    for packet in stream.container.demux(stream):
        if packet.size:
            stamps.append(None if packet.is_discard or packet.pts is None else packet.dts)
        if first is None:
            first = next(iter(packet.decode()), None)
    if first is None or None in stamps or stamps != sorted(set(stamps)):
        return False
    return first.pts == 0 and first.color_trc not in (PQ, HLG) and first.side_data.get("DISPLAYMATRIX") is None
