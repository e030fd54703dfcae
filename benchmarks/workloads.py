"""What interfaces.py times: the arguments of every command and public function, on a small or a large input."""

import shutil
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import jax

import jaxvrd
from jaxvrd.cli import main
from jaxvrd.core.arrays import take
from jaxvrd.formats.files import read_json, write_json
from jaxvrd.formats.images import read_image
from jaxvrd.formats.mot import read_mot
from jaxvrd.formats.vidvrd import read_tracks


@dataclass
class Inputs:
    """Real data of one size. Files that are made from them are kept in `folder`, for all cases."""

    data: Path
    large: bool
    folder: Path

    def choose(self, small, large):
        return large if self.large else small

    def made(self, name, make):
        if not (path := self.folder / name).exists():
            make(path)
        return path

    @property
    def photographs(self):
        return sorted((self.data / "vcoco-photos/sg_train_images").iterdir())[4::25][: self.choose(1, 12)]

    @property
    def clip(self):
        return self.data / "clips" / self.choose("dog.mp4", "people.mp4")

    @property
    def annotations(self):
        return self.data / self.choose("vrd-photos", "vrd")

    @property
    def mot(self):
        return self.data / "mot" / self.choose("TUD-Campus/det.txt", "MOT17-half/MOT17-04-FRCNN/det/det.txt")

    @property
    def training(self):
        return {"steps": 200} if not self.large else {}

    @property
    def workdir(self):
        config = jaxvrd.load_config("vrd_kg", {"steps": 200})
        return self.made("workdir", lambda path: jaxvrd.train(config, self.annotations, path))

    @property
    def image_predictions(self):
        return self.made("images.json", lambda path: jaxvrd.evaluate(self.workdir, self.annotations, save=path))

    @property
    def results(self):
        """From the annotated boxes of V-COCO's photographs, without the networks."""
        pictures = self.choose(self.photographs, [self.photographs[0].parent])
        options = "--detections", self.data / "vcoco-photos/boxes.json", "--set", "crops=0", "-o"
        return self.made("results", lambda path: main(list(map(str, ("detect", *pictures, *options, path)))))

    @property
    def tracks(self):
        every = partial(read_json, self.data / "vidvrd-real/detector_tracks.json")
        return self.made("tracks.json", lambda path: write_json(path, dict(self.some(every()))))

    @property
    def segments(self):
        every = partial(jaxvrd.read_segments, self.data / "association/segments.npz", "test")
        return self.made("segments.npz", lambda path: jaxvrd.write_segments(path, dict(self.some(every())), "test"))

    @property
    def labels(self):
        """The annotations of those segments' videos."""

        def copy(path):
            (path / "test").mkdir(parents=True)
            for name in self.videos:
                shutil.copy(self.data / f"vidvrd-rules/test/{name}.json", path / "test")

        return self.made("labels", copy)

    @property
    def video_predictions(self):
        return self.made("videos.json", lambda path: jaxvrd.write_predictions(path, self.relations))

    def some(self, videos):
        return islice(videos.items(), self.choose(3, None))

    @cached_property
    def videos(self):
        return jaxvrd.read_segments(self.segments)

    @cached_property
    def video(self):
        """The longest."""
        return max(self.videos.values(), key=len)

    @property
    def segment(self):
        return take(self.video.segments, 0)

    @cached_property
    def relations(self):
        return jaxvrd.associate(self.videos, MHA)

    @cached_property
    def truth(self):
        return jaxvrd.read_truth(self.labels)

    @property
    def video_truth(self):
        return self.truth[next(name for name, video in self.videos.items() if video is self.video)]

    @cached_property
    def paths(self):
        return jaxvrd.mha_paths(self.video.segments, MHA)

    def scanned(self):
        segments = self.video.segments
        return jax.lax.scan(partial(jaxvrd.mha_step, config=MHA), jaxvrd.mha_init(MHA, segments), segments)

    def scores(self, config):
        return jaxvrd.score(jaxvrd.associate(self.videos, config), self.truth)


MHA, GREEDY = jaxvrd.MHAConfig(), jaxvrd.GreedyConfig()
GRID = "gate=0.3,0.4,0.5,0.6", "alpha=0.4,0.5,0.6,0.7", "gamma=0.3,0.6,1.2,2.4"

# Each runs in an empty folder. A name's first word is the command.
COMMANDS = {
    "detect photographs": lambda x: [*x.photographs, "-o", "out"],
    "detect video": lambda x: [x.clip, "-o", "out"],
    "watch": lambda x: [x.clip],
    "search": lambda x: [x.results, "--predicate", "hold"],
    "train": lambda x: ["--config", "vrd_kg", "--data", x.annotations, *x.choose(["--set", "steps=200"], [])],
    "evaluate": lambda x: ["--workdir", x.workdir, "--data", x.annotations],
    "compare": lambda x: [x.workdir, x.image_predictions, "--data", x.annotations, "--dataset", "vrd"],
    "predict": lambda x: ["--model", "ready_video", "--tracks", x.tracks, "-o", "out.json"],
    "associate": lambda x: [x.segments, "--method", "mha", "-o", "out.json"],
    "sweep": lambda x: [
        x.segments,
        "--data",
        x.labels,
        "--split",
        "test",
        "--method",
        "mha",
        "--grid",
        *GRID,
        "-o",
        ".",
    ],
    "track": lambda x: [x.mot, "-o", "out.txt"],
    "settings": lambda x: ["detect"],
}


def push_all(video):
    stream = jaxvrd.AssociationStream(MHA, video.objects, video.predicates)
    return [stream.push(take(video.segments, index)) for index in range(len(video))], stream.close()


def train_anew(config, data):
    shutil.rmtree("run", ignore_errors=True)
    return jaxvrd.train(config, data, "run")


def with_relations(path):
    return read_image(path), jaxvrd.RelationDetector()(path)


# Each gives a function and its arguments. Only the call is timed.
CALLS = {
    "RelationDetector.images": lambda x: (jaxvrd.RelationDetector().images, x.photographs),
    "RelationDetector.video": lambda x: (jaxvrd.RelationDetector().video, x.clip),
    "RelationDetector.stream": lambda x: (lambda detector: list(detector.stream(x.clip)), jaxvrd.RelationDetector()),
    "RelationDetector.nearest_classes": lambda x: (jaxvrd.RelationDetector().nearest_classes, "donkey"),
    "RelationDetector.likely_predicates": lambda x: (jaxvrd.RelationDetector().likely_predicates, "person", "horse"),
    "AssociationStream.push": lambda x: (push_all, x.video),
    "train": lambda x: (train_anew, jaxvrd.load_config("vrd_kg", x.training), x.annotations),
}
ARGUMENTS = {
    "associate": lambda x: (x.videos, MHA),
    "compare": lambda x: ({"mha": x.scores(MHA), "greedy": x.scores(GREEDY)},),
    "draw": lambda x: with_relations(x.photographs[-1]),
    "evaluate": lambda x: (x.workdir, x.annotations),
    "evaluate_all": lambda x: ([x.workdir], x.annotations),
    "evaluate_predictions": lambda x: (x.video_predictions, "vidvrd", x.labels),
    "find_paths": lambda x: (x.videos, MHA),
    "greedy_paths": lambda x: (x.video.segments, GREEDY),
    "list_settings": lambda x: (jaxvrd.DetectConfig(),),
    "load_config": lambda x: ("vrd_kg",),
    "load_detector": lambda x: (x.choose("detr", "detr+owlvit"),),
    "load_model": lambda x: (x.choose("ready", "ready_video"),),
    "mha_finalize": lambda x: x.scanned(),
    "mha_init": lambda x: (MHA, x.segment),
    "mha_paths": lambda x: (x.video.segments, MHA),
    "mha_step": lambda x: (jaxvrd.mha_init(MHA, x.segment), x.segment, MHA),
    "path_hits": lambda x: (x.video, x.paths, x.video_truth),
    "plot_diagnosis": lambda x: (jaxvrd.score(x.relations, x.truth, diagnose=True).diagnosis, "out.png"),
    "plot_timeline": lambda x: (jaxvrd.to_relations(x.video, x.paths), x.video_truth, "out.png"),
    "plot_trees": lambda x: (x.video, MHA, "out.png"),
    "predict_videos": lambda x: (jaxvrd.RelationDetector("ready_video"), (), read_tracks(x.tracks)),
    "read_image_predictions": lambda x: (x.image_predictions,),
    "read_segments": lambda x: (x.segments,),
    "read_truth": lambda x: (x.labels,),
    "read_video_predictions": lambda x: (x.video_predictions,),
    "score": lambda x: (x.relations, x.truth),
    "search": lambda x: (x.results, "", "hold"),
    "search_summary": lambda x: (x.results, "", "hold"),
    "stack_segments": lambda x: ([video.segments for video in x.videos.values()],),
    "to_relations": lambda x: (x.video, x.paths),
    "track": lambda x: (read_mot(x.mot).detections,),
    "write_predictions": lambda x: ("out.json", x.relations),
    "write_segments": lambda x: ("out.npz", x.videos),
}
CALLS |= {name: lambda x, name=name: (getattr(jaxvrd, name), *ARGUMENTS[name](x)) for name in ARGUMENTS}
# The first three are parts of `mha_step`, and are timed with it. The others take no input.
NOT_TIMED = {"mha_node_score", "mha_root_score", "viou_link", "setting", "show_messages", "read_rules"}
