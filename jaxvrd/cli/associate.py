from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path

from jaxvrd.association.config import METHODS, MethodConfig, MHAConfig
from jaxvrd.association.methods import associate
from jaxvrd.cli.options import add_association, require_distinct
from jaxvrd.console import log
from jaxvrd.errors import require
from jaxvrd.formats.files import visible_files
from jaxvrd.formats.predictions import write_predictions
from jaxvrd.formats.segments import read_segments
from jaxvrd.formats.vidvrd import read_annotation
from jaxvrd.records import Observations, VideoRelations
from jaxvrd.settings import assignments, override


def add_options(parser: ArgumentParser) -> None:
    add_association(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the predictions, as JSON")
    parser.add_argument("--split", metavar="NAME", help="default: everything in the file")
    pictures = parser.add_argument_group("pictures of one video (.png, .svg or .pdf)")
    pictures.add_argument("--plot-trees", metavar="FILE", help="MHA's hypothesis trees")
    pictures.add_argument("--plot-timeline", metavar="FILE", help="the best relations over time")
    pictures.add_argument("--video", metavar="ID", help="which video (default: the first)")
    pictures.add_argument("--data", metavar="DIR", help="the dataset, to draw the ground truth in the timeline")


def run(options: Namespace) -> None:
    require_distinct([options.segments], [options.output, options.plot_trees, options.plot_timeline])
    config: MethodConfig = override(METHODS[options.method](), assignments(options.set))
    require(not options.plot_trees or options.method == "mha", "Only MHA has hypothesis trees. Add --method mha.")
    videos = read_segments(options.segments, options.split)
    require(videos, f"{options.segments}: holds no videos.")
    name = options.video or next(iter(videos))
    require(name in videos, f"{options.segments}: has no video {name!r}. Its ids are like {next(iter(videos))!r}.")
    relations = associate(videos, config, options.top)
    write_predictions(options.output, relations)
    log.info(f"{sum(map(len, relations.values())):,} relations of {len(videos):,} videos are in {options.output}")
    if options.plot_trees or options.plot_timeline:
        _plot(options, name, videos, relations[name], config)


def _plot(
    options: Namespace, name: str, videos: Mapping[str, Observations], relations: VideoRelations, config: MethodConfig
) -> None:
    from jaxvrd.pipeline.sweep import labels_of  # these load Matplotlib, which most runs do without
    from jaxvrd.report.association_plots import plot_timeline, plot_trees

    if options.plot_trees and isinstance(config, MHAConfig):
        plot_trees(videos[name], config, options.plot_trees)
    if options.plot_timeline:
        truth = None
        if options.data:
            files = [
                file
                for file in visible_files(Path(options.data), (".json", ".json.gz"))
                if file.name.partition(".json")[0] == name
            ]
            require(files, f"{options.data}: holds no annotation named {name}.json.")
            annotation = read_annotation(files[0])
            truth = annotation.relations(labels_of([annotation], relations.vocabulary))
        plot_timeline(relations, truth, options.plot_timeline)
