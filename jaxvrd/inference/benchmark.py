"""Predicts on many videos as a benchmark does: whole, without resampling, and several to a batch."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from jaxvrd.association.methods import associate
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, Track, VideoRelations
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.inference.segments import observe, report_left_out

_BENCHMARK_FPS = 30
_VIDEOS_PER_BATCH = 32  # so that memory does not grow with the number of videos


class Video(NamedTuple):
    name: str
    source: VideoSource  # opened only if pixels are wanted
    tracks: Sequence[Track] | None  # None if they are to be detected
    frames: int = 0  # 0 if it ends with its last track


class Prediction(NamedTuple):
    observations: Observations
    relations: VideoRelations
    left_out: Counter[str]


def predict(detector: RelationDetector, videos: Iterable[Video]) -> Iterator[Prediction]:
    """Each video's prediction, in order."""
    for batch in batched(videos, _VIDEOS_PER_BATCH):
        observed, left_out = {}, {}
        for name, source, given, frames in batch:
            tracks = detector.track(source) if given is None else given
            tracks = detector.predictor.features.describe_tracks(source, tracks)
            fragments = len(tracks)
            if given is not None:
                tracks = detector.config.repaired(tracks, detector.config.segment_rate or _BENCHMARK_FPS)
            frames = frames or max((track.end for track in tracks), default=0)
            most = detector.most_objects(given is not None)
            observed[name], left_out[name], _ = observe(detector.predictor, detector.config, tracks, frames, most)
            left_out[name] += Counter({"repair.gap": fragments - len(tracks)})
        found = associate(observed, detector.association.associator, detector.association.top)
        yield from (Prediction(observed[name], found[name], left_out[name]) for name in observed)


def predict_videos(
    detector: RelationDetector, paths: Sequence[PathLike] = (), tracks: Mapping[str, Sequence[Track]] | None = None
) -> dict[str, VideoRelations]:
    """The relations of videos that have no labels, ready for `write_predictions`.

    Args:
        detector: with the model and the settings.
        paths: the videos, each named by its id. They are read as `detect` reads them.
        tracks: by video id; without them, the objects are detected. Those whose video is not given are taken to run
            at the frame rate that the model learned at.

    Example:
        >>> tracks = track(dict.fromkeys(range(60), detections))
        >>> predict_videos(RelationDetector("ready_video"), tracks={"field": tracks})["field"][0].end
        60
    """
    sources = {source.name: source for source in map(VideoSource, paths)}
    require(len(sources) == len(paths), "Two videos have the same name, which is their id. Rename one.")
    require(sources or tracks, "Name some videos, or give their tracks with --tracks.")
    missing = [name for name in sources if tracks is not None and name not in tracks]
    require(not missing, f"There are no tracks for {', '.join(missing[:5])}. A video's name is its id.")
    for source in sources.values():
        _ = source.header  # an unreadable one is found before any work
    relations = {name: detector.video(source, tracks[name] if tracks else None) for name, source in sources.items()}
    without_file = {name: given for name, given in (tracks or {}).items() if name not in sources}
    videos = [Video(name, VideoSource(f"{name}.mp4"), given) for name, given in without_file.items()]
    left_out = Counter[str]()
    for video, prediction in zip(videos, predict(detector, tracked(videos, "predicting", len(videos))), strict=True):
        relations[video.name] = prediction.relations
        left_out += prediction.left_out
    report_left_out(left_out)
    return relations
