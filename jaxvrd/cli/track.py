"""Link per-frame detections into tracks.

examples:
  jaxvrd track det.txt -o tracks.txt --set fps=30
  jaxvrd track boxes.json -o tracks.json --video-id yard
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_names, add_set
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.settings import assignments, override
from jaxvrd.formats.coco import read_frame_detections
from jaxvrd.formats.files import is_json, read_names, require_distinct
from jaxvrd.formats.mot import MotFile, read_mot, write_mot
from jaxvrd.formats.vidvrd import write_tracks
from jaxvrd.tracking.methods import DEFAULT_TRACKER, TRACKERS, FrameRate, track


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("detections", metavar="DETECTIONS", help="MOTChallenge text, or COCO JSON")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="JSON if it ends in .json, else MOT text")
    meaning = f"{', '.join(TRACKERS.shipped)} or FILE.py:Class (default: {DEFAULT_TRACKER})"
    parser.add_argument("--method", default=DEFAULT_TRACKER, help=meaning)
    parser.add_argument("--video-id", metavar="ID", help="the video's id in JSON output (default: the input's name)")
    parser.add_argument("--coco-index", metavar="FILE", help="the images and categories of a bare list of COCO results")
    add_names(parser, "--classes", "names for a MOT file's class numbers")
    add_set(parser, "track")


def run(options: Namespace) -> None:
    require_distinct([options.detections, options.coco_index], [options.output])
    settings = assignments(options.set)
    fps = FrameRate(settings.pop("fps", FrameRate.fps)).fps  # type: ignore[arg-type]
    tracker = override(TRACKERS.build(options.method), settings)
    path = options.detections
    classes = read_names(options.classes, numbered=True)
    require(not (classes and is_json(path)), "--classes is for MOT text. COCO JSON names its own.")
    require(is_json(path) or not options.coco_index, "--coco-index is for COCO JSON. MOT text takes --classes.")
    given = MotFile(read_frame_detections(path, options.coco_index)) if is_json(path) else read_mot(path, classes)
    detections = given.detections
    tracks = track(detections, tracker, fps)
    if is_json(options.output):
        video_id = options.video_id or Path(path.removesuffix(".gz")).stem
        write_tracks(options.output, {video_id: tracks})
    else:
        write_mot(options.output, tracks, given)
    detected = {label for frame in detections.values() for label in frame.labels}
    if lost := detected - {track.label for track in tracks}:
        log.info(f"No track has the class {', '.join(sorted(lost))}. `jaxvrd settings track` lists the thresholds.")
    log.info(f"{len(tracks):,} tracks from {sum(map(len, detections.values())):,} detections are in {options.output}")
