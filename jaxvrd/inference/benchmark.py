"""Predicts on many videos as a benchmark does: whole, without resampling, and several to a batch."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from jaxvrd.association.methods import associate
from jaxvrd.core.arrays import batched
from jaxvrd.core.console import tracked
from jaxvrd.core.errors import require
from jaxvrd.core.records import Observations, Track, VideoRelations
from jaxvrd.core.threads import map_ahead
from jaxvrd.formats.files import PathLike
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.relation_detector import RelationDetector
from jaxvrd.inference.segments import observe, report_left_out

_BENCHMARK_FPS = 30
_VIDEOS_PER_BATCH = 32  # so that memory does not grow with the number of videos
_THREADS = 3  # they prepare and rank one video while the devices work on another


class Video(NamedTuple):
    name: str
    source: VideoSource  # opened only if pixels are wanted
    tracks: Sequence[Track] | None  # None if they are to be detected
    frames: int = 0  # 0 if it ends with its last track


class Prediction(NamedTuple):
    observations: Observations
    relations: VideoRelations
    left_out: Counter[str]


class _Tracked(NamedTuple):
    name: str
    tracks: list[Track]  # with the features that the model needs
    frames: int
    is_given: bool


def predict(detector: RelationDetector, videos: Iterable[Video]) -> Iterator[Prediction]:
    """Each video's prediction, in order."""
    # A detector or an encoder may be the user's code, so only the later steps run in other threads.
    described = (_with_tracks(detector, video) for video in videos)
    observed = map_ahead(partial(_observe_video, detector), described, ahead=_THREADS, threads=_THREADS)
    for batch in batched(observed, _VIDEOS_PER_BATCH):
        by_name = {name: observations for name, observations, _ in batch}
        found = associate(by_name, detector.association.associator, detector.association.top)
        yield from (Prediction(observations, found[name], left_out) for name, observations, left_out in batch)


def _with_tracks(detector: RelationDetector, video: Video) -> _Tracked:
    tracks = detector.track(video.source) if video.tracks is None else video.tracks
    described = detector.predictor.features.describe_tracks(video.source, tracks)
    return _Tracked(video.name, described, video.frames, is_given=video.tracks is not None)


def _observe_video(detector: RelationDetector, video: _Tracked) -> tuple[str, Observations, Counter[str]]:
    config = detector.config
    tracks = config.repaired(video.tracks, config.segment_rate or _BENCHMARK_FPS) if video.is_given else video.tracks
    frames = video.frames or max((track.end for track in tracks), default=0)
    most = detector.most_objects(video.is_given)
    observations, left_out, _ = observe(detector.predictor, config, tracks, frames, most)
    return video.name, observations, left_out + Counter({"repair.gap": len(video.tracks) - len(tracks)})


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
    # Tracks without a file come first, so that a model that needs pixels refuses them before any video is read.
    unmatched = {name: given for name, given in (tracks or {}).items() if name not in sources}
    without_file = _predict_on_tracks(detector, unmatched)
    with_file = {name: detector.video(source, tracks[name] if tracks else None) for name, source in sources.items()}
    return with_file | without_file


def _predict_on_tracks(detector: RelationDetector, tracks: Mapping[str, Sequence[Track]]) -> dict[str, VideoRelations]:
    videos = [Video(name, VideoSource(f"{name}.mp4"), given) for name, given in tracks.items()]
    relations, left_out = {}, Counter[str]()
    for video, prediction in zip(videos, predict(detector, tracked(videos, "predicting", len(videos))), strict=True):
        relations[video.name] = prediction.relations
        left_out += prediction.left_out
    report_left_out(left_out)
    return relations
