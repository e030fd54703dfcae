"""Link per-frame detections into tracks.

examples:
  jaxvrd track det.txt -o tracks.txt --set fps=30
  jaxvrd track boxes.json -o tracks.json --video-id yard
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_set
from jaxvrd.core.console import log
from jaxvrd.core.settings import assignments, override
from jaxvrd.formats.coco import read_frame_detections
from jaxvrd.formats.files import require_distinct
from jaxvrd.formats.mot import read_mot, write_mot
from jaxvrd.formats.vidvrd import write_tracks
from jaxvrd.tracking.methods import DEFAULT_TRACKER, TRACKERS, FrameRate, track


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("detections", metavar="DETECTIONS", help="MOTChallenge text, or COCO JSON with frame_id")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="JSON if it ends in .json, else MOT text")
    meaning = f"{', '.join(TRACKERS.shipped)} or FILE.py:Class (default: {DEFAULT_TRACKER})"
    parser.add_argument("--method", default=DEFAULT_TRACKER, help=meaning)
    parser.add_argument("--video-id", metavar="ID", help="the video's id in JSON output (default: the input's name)")
    add_set(parser, "track")


def _is_json(name: str) -> bool:
    return name.lower().endswith((".json", ".json.gz"))


def run(options: Namespace) -> None:
    require_distinct([options.detections], [options.output])
    settings = assignments(options.set)
    fps = FrameRate(settings.pop("fps", FrameRate.fps)).fps  # type: ignore[arg-type]
    tracker = override(TRACKERS.build(options.method), settings)
    detections = (read_frame_detections if _is_json(options.detections) else read_mot)(options.detections)
    tracks = track(detections, tracker, fps)
    if _is_json(options.output):
        write_tracks(options.output, {options.video_id or Path(options.detections.removesuffix(".gz")).stem: tracks})
    else:
        write_mot(options.output, tracks)
    log.info(f"{len(tracks):,} tracks from {sum(map(len, detections.values())):,} detections are in {options.output}")
