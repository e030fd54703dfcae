from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_set, require_distinct
from jaxvrd.console import log
from jaxvrd.formats.coco import read_frame_detections
from jaxvrd.formats.mot import read_mot, write_mot
from jaxvrd.formats.vidvrd import write_tracks
from jaxvrd.settings import assignments, override
from jaxvrd.tracking.tracker import TrackerConfig, link_detections


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("detections", metavar="DETECTIONS", help="MOTChallenge text, or COCO JSON with frame_id")
    parser.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="tracks: JSON if it ends in .json, else MOT text"
    )
    parser.add_argument("--video-id", metavar="ID", help="the video's id in JSON output (default: the input's name)")
    add_set(parser)


def _is_json(name: str) -> bool:
    return name.lower().endswith((".json", ".json.gz"))


def run(options: Namespace) -> None:
    require_distinct([options.detections], [options.output])
    config = override(TrackerConfig(), assignments(options.set))
    detections = (read_frame_detections if _is_json(options.detections) else read_mot)(options.detections)
    tracks = link_detections(detections, config)
    if _is_json(options.output):
        write_tracks(options.output, {options.video_id or Path(options.detections.removesuffix(".gz")).stem: tracks})
    else:
        write_mot(options.output, tracks)
    log.info(f"{len(tracks):,} tracks from {sum(map(len, detections.values())):,} detections are in {options.output}")
