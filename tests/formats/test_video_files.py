import tracemalloc

import numpy as np
import pytest

from jaxvrd import InputError, Track
from jaxvrd.core.records import VideoAnnotation, Vocabulary
from jaxvrd.formats.vidvrd import read_annotation, read_tracks, write_annotation
from tests.helpers import save

DOG, BALL = [8, 8, 39, 55], [100, 40, 149, 87]


def annotation(*relations):
    """The ball leaves at frame 15, and the cat is never seen."""

    def sighting(tid, box):
        return {"tid": tid, "bbox": dict(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))}

    keys = "subject_tid", "predicate", "object_tid", "begin_fid", "end_fid"
    return {
        "video_id": "a",
        "subject/objects": [{"tid": tid, "category": name} for tid, name in enumerate(("dog", "ball", "cat"))],
        "trajectories": [[sighting(0, DOG), *[sighting(1, BALL)] * (frame < 15)] for frame in range(30)],
        "relation_instances": [dict(zip(keys, relation, strict=True)) for relation in relations],
    }


def test_a_relation_whose_object_has_no_box_is_left_out_and_counted(cli, tmp_path):
    relations = (0, "chase", 1, 0, 15), (0, "watch", 1, 20, 30), (2, "watch", 0, 0, 30)
    save(tmp_path / "data/test/a.json", annotation(*relations))
    record = {"triplet": ["dog", "chase", "ball"], "score": 1, "duration": [0, 15]}
    guesses = save(tmp_path / "guesses.json", {"a": [record | {"sub_traj": [DOG] * 15, "obj_traj": [BALL] * 15}]})
    run = cli("evaluate", "--predictions", guesses, "--dataset", "vidvrd", "--data", tmp_path / "data")
    assert "2 relations whose subject or object has no box" in run.err
    assert "100.0" in run.out


def test_a_relation_of_an_unlisted_object_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"relation 0: its tids \[0, 9\]"):
        read_annotation(save(tmp_path / "a.json", annotation((0, "chase", 9, 0, 15))))


def test_an_annotations_size_is_kept_and_an_empty_box_costs_one_frame(tmp_path, said):
    content = annotation((0, "chase", 1, 0, 15)) | {"width": 160, "height": 96.0}
    content["trajectories"][3][1]["bbox"]["xmax"] = 90
    write_annotation(tmp_path / "b.json", read_annotation(save(tmp_path / "a.json", content)))
    video = read_annotation(tmp_path / "b.json")
    assert (video.size, len(video.tracks[1].frames)) == ((160, 96), 14)
    assert "1 sighting with an empty box" in said.text


def test_ground_truth_takes_memory_for_its_relations_not_for_the_videos_length():
    begins = 10_000 * np.arange(50)
    tracks = tuple(Track(tid, "dog", 1, [begins[tid // 2]], [np.add(DOG, tid)]) for tid in range(100))
    durations = np.column_stack([begins, begins + 5])
    video = VideoAnnotation("a", 500_000, tracks, ("chase",) * 50, np.arange(100).reshape(-1, 2), durations)
    tracemalloc.start()
    truth = video.relations(Vocabulary(("dog",), ("chase",)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7
    assert truth[49].object_boxes.tolist() == [np.add(DOG, 99).tolist()] * 5


def test_vidors_tracks_file_is_read(tmp_path, said):
    tracks = [
        {"category": "dog", "score": 90, "trajectory": {"3": DOG, "4": [9, 9, 8, 20], "5": DOG}},
        {"category": "cat", "score": 70, "trajectory": {}},
        {"category": "ball", "score": 5, "trajectory": {"0": BALL}},
    ]
    content = {"version": "VERSION 1.0", "results": {"2401075277": tracks, "other": []}, "external_data": {}}
    videos = read_tracks(save(tmp_path / "tracks.json", content))
    found = [(track.id, track.label, track.score, track.frames.tolist()) for track in videos["2401075277"]]
    assert found == [(0, "dog", 0.9, [3, 5]), (2, "ball", 0.05, [0])]
    assert videos["other"] == ()
    assert all(words in said.text for words in ("percentages", "1 sighting with an empty", "1 track without a box"))


def test_sizes_in_place_of_corners_are_refused(tmp_path):
    trajectory = {frame: [5 * frame, 0, 80, 80] for frame in range(20)}
    with pytest.raises(InputError, match="3 of its 20 boxes end before they start"):
        read_tracks(save(tmp_path / "tracks.json", {"a": [{"category": "dog", "trajectory": trajectory}]}))


@pytest.mark.parametrize(("tids", "wanted"), [((7.0, "3"), [7, 3]), ((7, 7), [0, 1]), (("a", 1), [0, 1])])
def test_tids_are_kept_if_they_are_distinct_numbers(tids, wanted, tmp_path):
    tracks = [{"tid": tid, "category": "dog", "trajectory": {"0": DOG}} for tid in tids]
    found = read_tracks(save(tmp_path / "tracks.json", {"results": tracks}))["results"]
    assert [(track.id, track.score) for track in found] == [(tid, 1) for tid in wanted]
