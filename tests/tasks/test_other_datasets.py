"""A model on a dataset that it was not trained on, and datasets in SGG-Benchmark's form."""

import pytest

from jaxvrd import InputError, evaluate
from jaxvrd.datasets.generated_videos import generate_videos
from jaxvrd.datasets.named import image_dataset
from tests.helpers import MOUNT, RIDER, TINY, copied_scenes, load, save


def scene_graphs(folder, **splits):
    """Each split is a list of triplets, with an image for each."""
    for split, triplets in splits.items():
        classes = sorted({name for triplet in triplets for name in triplet[::2]})
        predicates = ["__background__", *sorted({triplet[1] for triplet in triplets})]
        content = {
            "images": [
                {"id": row, "file_name": f"{split}{row}.jpg", "width": 321, "height": 241}
                for row in range(len(triplets))
            ],
            "annotations": [
                {
                    "id": 2 * row + end,
                    "image_id": row,
                    "category_id": classes.index(name),
                    "bbox": [x1, y1, x2 - x1 + 1, y2 - y1 + 1],
                    "iscrowd": 0,
                }
                for row, triplet in enumerate(triplets)
                for end, (name, (x1, y1, x2, y2)) in enumerate(zip(triplet[::2], (RIDER, MOUNT), strict=True))
            ],
            "rel_annotations": [
                {
                    "id": row,
                    "image_id": row,
                    "subject_id": 2 * row,
                    "object_id": 2 * row + 1,
                    "predicate_id": predicates.index(triplet[1]),
                }
                for row, triplet in enumerate(triplets)
            ],
            "categories": [{"id": row, "name": name} for row, name in enumerate(classes)],
            "rel_categories": [{"id": row, "name": name} for row, name in enumerate(predicates)],
        }
        save(folder / split / "_annotations.coco.json", content)
    return folder


RIDING = ("person", "riding", "horse")


def test_sgg_benchmarks_files_are_read_with_their_splits(tmp_path):
    scene_graphs(tmp_path, train=[RIDING] * 2, val=[("man", "on", "bench")], test=[RIDING])
    file = tmp_path / "val/_annotations.coco.json"
    content = load(file)
    with_itself = {"subject_id": 0, "object_id": 0, "predicate_id": 1}
    save(file, content | {"rel_annotations": [*content["rel_annotations"], with_itself]})
    dataset = image_dataset("psg", tmp_path)
    assert {split: len(images) for split, images in dataset.splits.items()} == {"train": 2, "val": 1, "test": 1}
    (image,) = dataset.split("val")
    assert [dataset.vocabulary.names(row) for row in image.triplets] == [("man", "on", "bench")]
    assert image.boxes.tolist() == [RIDER, MOUNT]
    save(file, content | {"rel_annotations": [with_itself | {"predicate_id": 9}]})
    with pytest.raises(InputError, match="predicate_id 9 is not among"):
        image_dataset("vg150", tmp_path)


def test_names_are_resolved_and_zero_shot_follows_the_model(image_run, tmp_path):
    """The model knows `ride` and `bike`. The dataset's own training split says nothing of what it has seen."""
    unseen = ("horse", "riding", "bicycle")
    scene_graphs(
        tmp_path, train=[unseen], test=[RIDING, ("person", "riding", "bicycle"), unseen, ("dog", "licking", "cup")]
    )
    evaluation = evaluate(image_run, tmp_path, dataset="vg150")
    assert evaluation.metrics["predicate/k=1/R@50"] == 75
    assert evaluation.protocol["zero_shot_rows"] == 2
    assert evaluation.protocol["predicates_unknown_to_model"] == 1
    assert evaluation.protocol["trained_on"] == "generated"


def test_the_ready_model_is_asked_for_any_predicate(metrics, tmp_path):
    scene_graphs(tmp_path, test=[RIDING, ("person", "lassoing", "horse")])
    scores = metrics("--workdir", "ready", "--dataset", "vg150", "--data", tmp_path)
    assert scores["predicate/k=1/R@50"] == 50
    assert scores["predicate/k=all/R@50"] == scores["zero_shot/predicate/k=all/R@50"] == 100


def test_a_model_of_images_is_scored_on_videos_and_one_of_videos_refuses_images(video_run, tmp_path):
    evaluation = evaluate("ready", generate_videos(16), dataset="vidvrd")
    assert evaluation.metrics["detection/mAP"] > 10
    with pytest.raises(InputError, match="takes videos"):
        evaluate(video_run, tmp_path, dataset="vrd")


def test_a_dataset_with_no_split_to_score_is_refused_before_training(cli, tmp_path):
    data = copied_scenes(tmp_path / "data")
    (data / "annotations_test.json").unlink()
    error = cli("train", *TINY, "dataset=vrd", "--data", data, "--workdir", tmp_path / "run", status=2).err
    assert "scored=false" in error
    assert not (tmp_path / "run").exists()
