import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest

from jaxvrd import Detections, RelationDetector
from jaxvrd.core.arrays import pad_to, stack
from jaxvrd.core.records import Track, VideoAnnotation
from jaxvrd.datasets.generated_videos import generate_videos, generated_video
from jaxvrd.datasets.videos import open_videos
from jaxvrd.formats.videos import writing_video
from jaxvrd.formats.vidvrd import write_annotation, write_tracks
from jaxvrd.inference.segments import observe
from jaxvrd.relations.clips import make_clip
from jaxvrd.relations.video.inputs import cut_window, window_inputs
from tests.helpers import TINY_VIDEO, load, save, tube

MAP = "detection/mAP"


def test_the_default_association_is_the_best(metrics, video_run):
    others = [
        metrics("--workdir", video_run, "--set", f"association.method={method}")[MAP] for method in ("mha", "greedy")
    ]
    assert load(video_run / "metrics.json")["metrics"][MAP] > max(50, *others)


def test_saved_associated_and_scored_segments_give_evaluates_figures(cli, metrics, video_run, tmp_path):
    data = generate_videos(16)
    videos = list(open_videos("vidvrd", data).split("test"))
    tracks = {
        video.name: [
            replace(track, frames=track.frames[2:], boxes=track.boxes[2:] + 0.3, score=0.8) for track in video.tracks
        ]
        for video in videos[1:]
    }
    tracks[videos[1].name][0] = replace(tracks[videos[1].name][0], label="Forklift")
    write_tracks(tmp_path / "tracks.json", tracks)
    files = "--save", tmp_path / "direct.json", "--save-segments", tmp_path / "segments.npz"
    direct = metrics("--workdir", video_run, "--detections", tmp_path / "tracks.json", *files)
    cli("associate", tmp_path / "segments.npz", "-o", tmp_path / "again.json")
    assert direct[MAP] > 20
    for name in ("direct.json", "again.json"):
        assert metrics("--predictions", tmp_path / name, "--dataset", "vidvrd", "--data", data) == direct
    found = load(tmp_path / "again.json")["results"][videos[1].name]
    assert min(row["duration"][0] for row in found) == 2 and any("Forklift" in row["triplet"] for row in found)


def test_videos_without_labels_get_predictions(cli, video_run, tmp_path):
    video, saved = generated_video(3), tmp_path / "saved.json"
    write_tracks(tmp_path / "tracks.json", {"new": video.tracks})
    save(tmp_path / "data/test/new.json", {"video_id": "new", "frame_count": video.frames})
    workdir = shutil.copytree(video_run, tmp_path / "run")
    record = load(workdir / "config.json")
    save(workdir / "config.json", record | {"settings": record["settings"] | {"dataset": "vidvrd"}})
    evaluate = "evaluate", "--workdir", workdir, "--data", tmp_path / "data", "--detections", tmp_path / "tracks.json"
    assert "no labels" in cli(*evaluate, "--save", saved).out
    assert "has no relations" in cli(*evaluate, status=2).err
    cli("predict", "--model", workdir, "--tracks", tmp_path / "tracks.json", "-o", tmp_path / "again.json")
    assert load(saved)["results"]["new"] and load(saved) == load(tmp_path / "again.json")

    with writing_video(tmp_path / "field.mp4", 25) as write:
        for frame in range(40):
            write(np.zeros((240, 320, 3), np.uint8), frame / 25)
    cli("predict", tmp_path / "field.mp4", "--detector", "tests.outside.detector:find_riders", "-o", saved)
    assert load(saved)["results"]["field"][0]["duration"] == [0, 40]


@pytest.mark.slow
def test_reordering_or_padding_tracklets_changes_no_prediction(video_run):
    detector, video = RelationDetector(video_run), generated_video(0)
    model, params = detector.predictor.model, detector.predictor.params
    classes = detector.predictor.classes.resolve(track.label for track in video.tracks)
    clip = make_clip(video.tracks, classes.number(track.label for track in video.tracks), video.frames, 20)
    window, order = cut_window(clip, 2, len(video.tracks), clip.pairs(2)), np.roll(np.arange(len(video.tracks)), 1)
    shuffled = window._replace(
        **{name: getattr(window, name)[:, order] for name in ("track", "boxes", "spans", "classes")},
        pairs=np.argsort(order)[window.pairs],
    )

    @jax.jit
    def predict(window):
        return model.apply({"params": params["predictor"]}, window_inputs(model, params, classes.table, None, window))

    wanted, *others = (
        predict(stack([variant])).predicates[0, 0]
        for variant in (window, shuffled, cut_window(clip, 2, 9, pad_to(window.pairs, [20])))
    )
    for other in others:
        np.testing.assert_allclose(other[: len(wanted)], wanted, atol=1e-4)
    np.testing.assert_equal(
        *(
            vars(observe(detector.predictor, detector.config, tracks, video.frames, 20)[0].segments)
            for tracks in (video.tracks, video.tracks[::-1])
        )
    )


def context_videos(folder, count=120):
    """Whether a person guards a ball or plays with it depends only on whether there is a dog in the scene."""
    for number in range(count):
        rng, labels = np.random.default_rng(number), ("person", "ball", "dog" if number % 2 else "car")
        tracks = tuple(
            Track(tid, label, 1.0, np.arange(30), tube(300 * tid, 50 * rng.integers(2)))
            for tid, label in enumerate(labels)
        )
        video = VideoAnnotation(
            f"v{number}", 30, tracks, ("guard" if number % 2 else "play",), np.array([[0, 1]]), np.array([[0, 30]])
        )
        write_annotation(folder / ("train" if number < 80 else "test") / f"v{number}.json", video)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "low", "high"),
    [
        (
            [
                *TINY_VIDEO,
                "dataset=vidvrd",
                "class_dropout=0",
                "steps=300",
                "weight_decay=0",
                "pairs=6",
                "learning_rate=0.005",
            ],
            95,
            100,
        ),
        (["--config", "vidvrd_linear", "--set", "steps=300"], 0, 75),
    ],
    ids=["graph", "linear"],
)
def test_only_the_graph_network_uses_a_third_object(options, low, high, cli, tmp_path):
    cli(
        "train",
        *options,
        "association.method=greedy",
        "--data",
        context_videos(tmp_path / "data"),
        "--workdir",
        tmp_path / "run",
    )
    assert low <= load(tmp_path / "run/metrics.json")["metrics"]["tagging/P@1"] <= high


@pytest.mark.slow
@pytest.mark.parametrize("config", ["vidvrd_gcn_paper", "vidor_fusion"])
def test_the_published_predictors_learn(config, cli, tmp_path):
    (tmp_path / "words.txt").write_text("person 1 0\ndog 0 1\n")
    settings = (
        "dataset=generated_video",
        "generated=16",
        "steps=400",
        "learning_rate=0.01",
        "association.method=entity",
        "knowledge.graph=none",
    )
    cli(
        "train",
        "--config",
        config,
        "--set",
        *settings,
        f"word_vectors={tmp_path / 'words.txt'}",
        "--workdir",
        tmp_path / "run",
    )
    assert load(tmp_path / "run/metrics.json")["metrics"][MAP] > 30


@pytest.mark.slow
@pytest.mark.parametrize("source", ["file", "frames"])
def test_appearance_reaches_the_model(source, cli, detector_run, tmp_path):
    """A red person guards and a blue one plays."""
    data, arrays = tmp_path / "data", {}
    for number in range(12):
        tracks = tuple(
            Track(tid, label, 1.0, np.arange(30), tube(32 * tid, side=30))
            for tid, label in enumerate(("person", "ball"))
        )
        video = VideoAnnotation(
            f"v{number}", 30, tracks, ("guard" if number % 2 else "play",), np.array([[0, 1]]), np.array([[0, 30]])
        )
        write_annotation(data / ("train" if number < 8 else "test") / f"v{number}.json", video)
        arrays |= {f"v{number}/0": np.eye(2)[number % 2], f"v{number}/1": np.ones((30, 2))}
        with writing_video(data / f"videos/v{number}.mp4", 25) as write:
            for frame in range(30):
                write(np.full((32, 64, 3), (220, 60, 60) if number % 2 else (50, 90, 220), np.uint8), frame / 25)
    np.savez(tmp_path / "features.npz", **arrays)
    command = (
        "train",
        "--config",
        "vidvrd_linear",
        "--data",
        data,
        "--set",
        "steps=200",
        f"appearance={tmp_path / 'features.npz' if source == 'file' else detector_run}",
    )
    cli(*command, "--workdir", tmp_path / "run")
    assert load(tmp_path / "run/metrics.json")["metrics"]["tagging/P@1"] == 100
    if source == "file":  # without the file, it runs on detections that carry their features
        (tmp_path / "features.npz").unlink()
        boxes, detector = [tube(0, side=30)[0], tube(32, side=30)[0]], RelationDetector(tmp_path / "run")
        for row, predicate in enumerate(("play", "guard")):
            given = Detections(boxes, ["person", "ball"], features=[np.eye(2)[row], np.ones(2)])
            assert detector(data / "videos/v0.mp4", dict.fromkeys(range(30), given))[0].predicate == predicate
    else:
        shutil.rmtree(data / "videos")
        assert "v9: missing" in cli(*command, "--workdir", tmp_path / "other", status=2).err
