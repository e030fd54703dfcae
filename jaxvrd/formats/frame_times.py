"""When each frame of a written video is shown."""

from pathlib import Path

import av

from jaxvrd.formats.containers import open_container


def read_frame_times(path: Path) -> list[float]:
    """The second at which each frame begins, read without decoding. A damaged file has none."""
    try:
        # An absolute path is never taken for a protocol.
        with open_container(str(path.absolute())) as container:
            stream = container.streams.video[0]
            ticks = [packet.pts for packet in container.demux(stream) if packet.pts is not None]
            tick = float(stream.time_base or 0)
    except (av.FFmpegError, IndexError):
        return []
    return [count * tick for count in sorted(ticks)]
