import shutil
import sys

import numpy as np
import pytest

from jaxvrd import InputError
from jaxvrd.datasets import sources
from jaxvrd.datasets.builders import Vrd
from jaxvrd.datasets.generated_videos import generate_videos
from jaxvrd.datasets.images import open_images
from jaxvrd.datasets.pairs import PairTable
from jaxvrd.datasets.splits import held_out
from jaxvrd.datasets.videos import open_videos
from jaxvrd.formats.downloads import Remote
from jaxvrd.formats.files import file_digest
from tests.helpers import copied_scenes, load, save


def test_the_builder_serves_tfds_users_without_tensorflow(tmp_path):
    builder = Vrd(copied_scenes(tmp_path / "data"))
    builder.download_and_prepare()
    source = builder.as_data_source(split="train")
    assert len(source) == 60 and source[0]["boxes"].shape == (4, 4)
    assert "person" in builder.info.metadata["objects"] and "tensorflow" not in sys.modules


def test_changed_annotations_are_prepared_anew_and_the_source_is_left_alone(tmp_path):
    folder = copied_scenes(tmp_path / "data")
    files, before = sorted(folder.rglob("*")), open_images("vrd", folder)
    save(folder / "annotations_test.json", dict(list(load(folder / "annotations_test.json").items())[:3]))
    assert (len(before.split("test")), len(open_images("vrd", folder).split("test"))) == (15, 3)
    assert sorted(folder.rglob("*")) == files


def test_a_full_cache_disk_is_one_message(cli, tmp_path, monkeypatch):
    def no_space(*_):
        raise RuntimeError("write() failed: No space left on device")

    monkeypatch.setenv("JAXVRD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("tensorflow_datasets.core.writer.ExampleWriter.write", no_space)
    error = cli("train", "--config", "demo", "--set", "generated=8", "--workdir", tmp_path / "run", status=2).err
    assert "No space left on device. Free some space" in error


def test_spellings_of_one_class_are_merged(tmp_path):
    def item(category):
        return {"category": category, "bbox": [0, 9, 20, 39]}

    save(tmp_path / "objects.json", ["Surf Board", "surfboard", "Dog"])
    save(tmp_path / "predicates.json", ["ON"])
    save(
        tmp_path / "annotations_train.json",
        {"a.jpg": [{"subject": item(2), "predicate": 0, "object": item(board)} for board in (0, 1, 1)]},
    )
    dataset = open_images("vrd", tmp_path)
    assert (dataset.vocabulary.objects, dataset.vocabulary.predicates) == (("surfboard", "dog"), ("on",))
    assert dataset.split("train")[0].boxes.tolist() == [[20, 0, 39, 9]] * 2


def test_negatives_are_unannotated_pairs_of_one_image():
    pairs = PairTable(open_images("generated", None, 60).split("train"), 8)
    rows = pairs.sample(np.random.default_rng(0), 400, negatives=3)
    unrelated = rows[rows[:, 1] == 8][:, ::2]
    assert len(unrelated) == 300 and (unrelated[:, 0] // 4 == unrelated[:, 1] // 4).all()
    assert not set(map(tuple, unrelated)) & {*map(tuple, pairs.rows[:, ::2]), *((item, item) for item in range(240))}


def test_the_holdout_is_a_tenth_and_keeps_a_videos_clips_together():
    assert 170 < sum(held_out(f"{number}.jpg", 0) for number in range(2000)) < 230
    assert all(
        len({held_out(f"ILSVRC2015_train_{video:05}{clip:03}", 0) for clip in range(5)}) == 1 for video in range(50)
    )


@pytest.fixture
def served_vrd(server, tmp_path, monkeypatch):
    files = [shutil.copy(file, server.folder) for file in copied_scenes(tmp_path / "data").glob("*.json")]
    monkeypatch.setitem(
        sources.REMOTES, "vrd", Remote(server.url, {file.rpartition("/")[2]: file_digest(file) for file in files})
    )
    return server


def test_a_download_happens_once_and_survives_being_cut_off(served_vrd):
    served_vrd.cut = True
    with pytest.raises(InputError, match="Could not download"):
        open_images("vrd", None)
    served_vrd.cut = False
    assert [len(open_images("vrd", None).split("train")) for _ in range(2)] == [60, 60]
    assert len(served_vrd.requests) == 1 + 4


def test_a_wrong_checksum_stops_with_the_ways_out(served_vrd, cli, tmp_path):
    save(served_vrd.folder / "objects.json", ["other"])
    error = cli("train", "--config", "vrd_kg", "--workdir", tmp_path / "run", status=2).err
    assert all(part in error for part in ("checksum", "--data DIR", "configs/demo.py"))
    assert not (tmp_path / "run").exists()


def test_jaxvrd_data_comes_before_a_download(served_vrd, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXVRD_DATA", str(copied_scenes(tmp_path / "all/vrd").parent))
    assert open_images("vrd", None).folder == tmp_path / "all/vrd" and not served_vrd.requests


@pytest.mark.parametrize(
    ("name", "archives"),
    [
        ("vidvrd", {"vidvrd-annotations": ["vidvrd-dataset/train", "vidvrd-dataset/test"]}),
        ("vidor", {"training-annotation": ["training/0001"], "validation-annotation": ["validation/0002"]}),
    ],
)
def test_video_archives_as_they_are_shipped(name, archives, server, tmp_path, monkeypatch):
    parts = [generate_videos(4) / split for split in ("train", "test")]
    for archive, folders in archives.items():
        for folder in folders:
            shutil.copytree(parts.pop(0), tmp_path / archive / folder)
            for junk in (".DS_Store", "._video00000.json"):
                (tmp_path / archive / folder / junk).write_bytes(b"\0\5\26\7")
        shutil.make_archive(server.folder / archive, "zip", tmp_path / archive)
    monkeypatch.setitem(sources.REMOTES, name, Remote(server.url, dict.fromkeys(sources.REMOTES[name].files)))
    for _ in range(2):
        dataset = open_videos(name, None)
        assert (len(dataset.split(dataset.training)), len(dataset.split(dataset.public))) == (4, 1)
    assert len(server.requests) == len(archives)


def test_visual_genome_is_cleaned_and_split(tmp_path):
    def relationship(subject, predicate):
        box = {"x": 1, "y": 2, "w": 30, "h": 0}
        return {
            "subject": {"name": subject, **box},
            "predicate": predicate,
            "object": {"names": ["mouse"], "synsets": ["mouse.n.01"], **box},
        }

    rows = [relationship("The Table", "ON")] * 30 + [relationship("tabel", "on"), relationship("yak", "on")]
    save(tmp_path / "relationships.json", [{"image_id": number, "relationships": rows} for number in range(10)])
    dataset = open_images("vg", tmp_path, objects=2)
    assert (dataset.vocabulary.objects, dataset.vocabulary.predicates, dataset.senses) == (
        ("mouse", "table"),
        ("on",),
        {"mouse": "mouse.n.01"},
    )
    assert [len(dataset.split(split)) for split in ("train", "test")] == [8, 2]
    assert len(dataset.split("test")[0].rows) == 31
