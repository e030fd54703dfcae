"""Join segment observations into video relations.

examples:
  jaxvrd associate segments.npz -o relations.json
  jaxvrd associate segments.npz -o relations.json --method mha --set gate=0.4 --plot-trees trees.png
"""

from argparse import ArgumentParser, Namespace

import jaxvrd
from jaxvrd.association.config import METHODS
from jaxvrd.association.methods import associate
from jaxvrd.association.mha.associator import MHAConfig
from jaxvrd.cli.options import add_association
from jaxvrd.core.console import log
from jaxvrd.core.errors import require
from jaxvrd.core.records import VideoRelations
from jaxvrd.core.settings import assignments, override
from jaxvrd.formats.files import require_distinct
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.segments import read_segments
from jaxvrd.formats.vidvrd import read_annotation
from jaxvrd.tasks.study import annotated_relations, annotations_of


def add_options(parser: ArgumentParser) -> None:
    add_association(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the predictions, as JSON")
    parser.add_argument("--split", metavar="NAME", help="default: everything in the file")
    plots = parser.add_argument_group("plots of one video (.png, .svg or .pdf)")
    plots.add_argument("--plot-trees", metavar="FILE", help="MHA's hypothesis trees")
    plots.add_argument("--plot-timeline", metavar="FILE", help="the best relations over time")
    plots.add_argument("--video", metavar="ID", help="which video (default: the first)")
    plots.add_argument("--data", metavar="DIR", help="the dataset, to draw the ground truth in the timeline")


def run(options: Namespace) -> None:
    require_distinct([options.segments], [options.output, options.plot_trees, options.plot_timeline])
    config = override(METHODS.build(options.method), assignments(options.set))
    require(not options.plot_trees or isinstance(config, MHAConfig), "Only MHA has hypothesis trees. Add --method mha.")
    videos = read_segments(options.segments, options.split)
    require(videos, f"{options.segments}: holds no videos.")
    name = options.video or next(iter(videos))
    require(name in videos, f"{options.segments}: has no video {name!r}. Its ids are like {next(iter(videos))!r}.")
    truth = _truth(options.data, name) if options.plot_timeline and options.data else None
    relations = associate(videos, config, options.top)
    write_predictions(options.output, relations)
    log.info(f"{sum(map(len, relations.values())):,} relations of {len(videos):,} videos are in {options.output}")
    # `jaxvrd` imports its plots on first use, so runs without a plot do not load Matplotlib.
    if options.plot_trees and isinstance(config, MHAConfig):
        jaxvrd.plot_trees(videos[name], config, options.plot_trees)
    if options.plot_timeline:
        jaxvrd.plot_timeline(relations[name], truth, options.plot_timeline)


def _truth(data: str, name: str) -> VideoRelations:
    files = annotations_of([name], data)
    require(files, f"{data}: holds no annotation named {name}.json.")
    (relations,) = annotated_relations([read_annotation(files[0])]).values()
    return relations
