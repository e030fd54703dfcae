"""Write one predictions file for videos that have no labels, as a challenge's submission needs.

examples:
  jaxvrd predict --model runs/vidvrd_gcn-seed0 --tracks tracks.json -o submission.json
  jaxvrd predict videos/*.mp4 -o submission.json.gz
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvrd.cli.options import add_detector, add_set
from jaxvrd.core.console import log
from jaxvrd.core.settings import assignments
from jaxvrd.formats import images
from jaxvrd.formats.files import require_distinct, visible_files
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.vidvrd import read_tracks
from jaxvrd.inference.benchmark import predict_videos
from jaxvrd.inference.relation_detector import RelationDetector


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("videos", nargs="*", metavar="VIDEO", help="files or folders of frames, named by video id")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the predictions, as JSON")
    parser.add_argument("--model", default="ready_video", metavar="WORKDIR", help="default: the video model that ships")
    boxes = parser.add_mutually_exclusive_group()
    boxes.add_argument("--tracks", metavar="FILE", help="tracks as JSON; a model without pixels then needs no videos")
    add_detector(boxes)
    add_set(parser, "detect")


def run(options: Namespace) -> None:
    frames = [file for video in options.videos for file in visible_files(Path(video), images.SUFFIXES)]
    require_distinct([options.tracks, *options.videos, *frames], [options.output])
    detector = RelationDetector(options.model, options.detector, assignments(options.set))
    relations = predict_videos(detector, options.videos, read_tracks(options.tracks) if options.tracks else None)
    write_predictions(options.output, relations)
    log.info(f"{sum(map(len, relations.values())):,} relations of {len(relations):,} videos are in {options.output}")
