"""Exports in which a picture stands more than once."""

import pytest

from jaxvrd.datasets.user_datasets import open_label_studio
from jaxvrd.formats.label_studio import read_export
from tests.helpers import save

LOCAL = "/data/local-files/?d="


def task(data, label="dog", day=1, **annotation):
    value = {"x": 10, "y": 20, "width": 30, "height": 40, "rectanglelabels": [label]}
    region = {"id": "a", "type": "rectanglelabels", "original_width": 100, "original_height": 50, "value": value}
    annotation |= {"result": [region], "updated_at": f"2026-03-{day:02}T10:00:00Z"}
    return {"data": {"image": data} if isinstance(data, str) else data, "annotations": [annotation]}


@pytest.mark.parametrize(
    ("tasks", "labels"),
    [
        ([task("a.jpg", "cat", 2), task("b.jpg"), task("a.jpg", "cow", 1)], ["cat", "dog"]),
        ([task("a.jpg", "cat", 1), task("a.jpg", "cow", 2)], ["cow"]),
        ([task("a.jpg", "cat", 1, ground_truth=True), task("a.jpg", "cow", 2)], ["cat"]),
        ([task("a.jpg", "cat", 1), task("a.jpg", "cow", 2, was_cancelled=True)], ["cat"]),
        ([task(f"{LOCAL}my%20a.jpg", "cat", 2), task(f"http://localhost:8080{LOCAL}my a.jpg")], ["cat"]),
        ([task({"photo": "a.jpg"}, "cat", 2), task({"photo": "a.jpg"})], ["cat"]),
        ([task(f"{LOCAL}may/IMG_1.jpg", "cat"), task(f"{LOCAL}june/IMG_1.jpg")], ["cat", "dog"]),
        ([task("https://example.org/get?id=1", "cat"), task("https://example.org/get?id=2")], ["cat", "dog"]),
        ([task({"set": "x", "photo": "a.jpg"}, "cat"), task({"set": "x", "photo": "b.jpg"})], ["cat", "dog"]),
    ],
)
def test_a_picture_counts_once_with_its_best_annotation(tasks, labels, tmp_path):
    export = read_export(save(tmp_path / "export.json", tasks))
    assert [export.vocabulary.objects[image.classes[0]] for image in export.images] == labels


def test_a_repeated_picture_is_not_both_held_out_and_trained_on(tmp_path, said):
    tasks = [task(f"{number}.jpg") for number in range(50)]
    dataset = open_label_studio(save(tmp_path / "export.json", tasks + tasks)).with_holdout(0)
    files = [image.name.split("/")[1] for split in dataset.splits.values() for image in split]
    assert sorted(files) == sorted(f"{number}.jpg" for number in range(50))
    assert said.messages == ["50 tasks that repeat a picture are left out."]
