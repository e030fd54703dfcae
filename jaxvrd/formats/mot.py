"""MOTChallenge text: frame, id, x, y, w, h, score and more. Frames count from 1; there is one class."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jaxvrd import limits
from jaxvrd.errors import located, require
from jaxvrd.formats.files import PathLike, read_text, write_text
from jaxvrd.geometry import from_xywh, to_xywh
from jaxvrd.records import Detections, Track
from jaxvrd.records.checks import finite, require_pixels

LABEL = "object"
_COLUMNS = (
    ("frame", "frame_id", "frame_number"),
    ("id", "track_id", "tid", "object_id"),
    ("x", "left", "bb_left", "x1", "xmin"),
    ("y", "top", "bb_top", "y1", "ymin"),
    ("w", "width", "bb_width"),
    ("h", "height", "bb_height"),
)


def read_mot(path: PathLike) -> dict[int, Detections]:
    """Detections by frame, from 0. A frame with no line is empty, unless the lines skip frames evenly."""
    rows, text = defaultdict[int, list[list[float]]](list), read_text(path)
    with located(path):
        for number, line in enumerate(text.splitlines(), 1):
            with located(f"line {number}"):
                if row := _row(line, first=not rows):
                    rows[int(row[0]) - 1].append(row[2:])
        require(rows, "holds no detections. A line is: frame, id, x, y, w, h, score.")
        require_pixels(*(np.array(own)[:, :4] for own in rows.values()))
        frames = {}
        for frame in range(min(rows), max(rows) + 1, max(np.gcd.reduce(np.diff(sorted(rows))), 1)):
            with located(f"frame {frame + 1}"):
                table = np.reshape(rows[frame], (-1, 5))
                scores = np.where(table[:, 4] == -1, 1, table[:, 4])  # -1 marks a column that is not used
                frames[frame] = Detections.from_arrays(from_xywh(table[:, :4]), [LABEL] * len(table), scores)
    return frames


def _row(line: str, first: bool) -> list[float] | None:
    require(
        not (re.search(r"[;\t]", line) and re.search(r"\d,\d", line)),
        "has decimal commas. Save it with decimal points.",
    )
    cells = [cell.strip("\"'") for cell in re.split(r"\s*[,;]\s*|\s+", line.strip())]
    if not any(cells) or line.lstrip().startswith("#"):
        return None
    if first and re.match(r"[^\W\d]|<", cells[0]):
        names = [
            re.sub(r"\W+", "_", name.strip("\"'<> ").lower())
            for name in re.split(r"[,;\t]" if re.search(r"[,;\t]", line) else r"\s+", line)
        ]
        misplaced = [
            name
            for place, name in enumerate(names[:6])
            if name not in _COLUMNS[place] and (name in ("x2", "xmax") or any(name in other for other in _COLUMNS))
        ]
        require(
            not misplaced,
            f"the header has {', '.join(misplaced)} out of place. The columns must be frame, id, x, y, w, h, score.",
        )
        return None
    require(len(cells) >= 6, f"has {len(cells)} columns. A line is: frame, id, x, y, w, h, score.")
    row = finite([float(cell) for cell in (*cells, "1")[:7]], "it").tolist()
    require(row[0] >= 1 and row[0] % 1 == 0, f"frame {cells[0]} must be a whole number from 1.")
    limits.FRAMES.check(int(row[0]))
    return row


def write_mot(path: PathLike, tracks: Sequence[Track]) -> None:
    rows = sorted(
        (frame + 1, track.id + 1, *box, track.score)
        for track in tracks
        for frame, box in zip(track.frames.tolist(), to_xywh(track.boxes).tolist(), strict=True)
    )
    write_text(path, "".join("{},{},{:.2f},{:.2f},{:.2f},{:.2f},{:.4f},-1,-1,-1\n".format(*row) for row in rows))
