"""Rules, and the alerts that they raise."""

import json
import threading

import numpy as np
import pytest

from jaxvrd import Detections, InputError, RelationDetector, Rule, read_rules
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.video_reader import Live
from jaxvrd.inference.watching import rule_alerts
from tests.helpers import MOUNT, RIDER, clip

FPS = 4
RIDING = {"predicate": "ride", "object": "horse"}


def scripted(objects_at):
    """A detector for `frames`, whose objects are a function of the second."""

    def find(images):
        scenes = [objects_at((256 * int(image[0, 0, 0]) + int(image[0, 0, 1])) / FPS) for image in images]
        return [Detections([box for _, box in scene], [label for label, _ in scene]) for scene in scenes]

    return RelationDetector(detector=find, config={"rate": FPS})


def frames(seconds):
    for number in range(seconds * FPS):
        yield np.full((240, 320, 3), (*divmod(number, 256), 0), np.uint8)


def alerts(objects_at, seconds, *rules):
    return list(scripted(objects_at).stream(frames(seconds), FPS, rules=rules))


def rider(has_horse, person=RIDER):
    return [("person", person), *[("horse", MOUNT)] * has_horse]


def test_one_episode_is_one_begin_and_one_end_through_flicker_and_occlusion():
    def objects(second):
        return [] if 9 <= second < 11 else rider((2 <= second < 15 and not 5 <= second < 7) or second >= 22)

    found = alerts(objects, 26, Rule("rider", seconds=2, **RIDING))
    assert [alert.kind for alert in found] == ["begin", "end"] * 2
    assert found[0].seconds[1] - found[0].seconds[0] == pytest.approx(2)
    assert found[1].seconds == pytest.approx((2, 15), abs=0.6)
    assert found[1].score >= found[0].score >= 0.3
    record = json.loads(json.dumps(found[0].to_dict()))
    assert list(record) == [
        *("event", "rule", "subject", "subject_id", "predicate", "object", "object_id", "absent", "score"),
        *("seconds", "time", "subject_box", "object_box"),
    ]
    assert (record["rule"], record["subject_box"], record["time"][-1]) == ("rider", RIDER, "Z")


def test_what_is_too_short_raises_nothing_however_often_it_comes():
    assert alerts(lambda second: rider(second % 6 < 1), 24, Rule(seconds=3, **RIDING)) == []


def test_a_new_id_for_someone_who_was_hidden_is_no_new_episode():
    found = alerts(lambda second: [] if 4 <= second < 8 else rider(False), 12, Rule(absent=True, pause=6, **RIDING))
    assert [(alert.kind, alert.subject_id) for alert in found] == [("begin", 0), ("end", 0)]


@pytest.mark.parametrize("absent", [False, True])
@pytest.mark.parametrize("frames_before", [40, 42, 45])  # the last one is detected only with 45
def test_dropped_frames_do_not_split_an_episode(tmp_path, frames_before, absent):
    seconds = np.arange(130) / 10
    seconds[frames_before:] += 3.5
    seconds[frames_before + 45 :] += 8
    scene = Detections([RIDER, MOUNT], ["person", "horse"]).take([0] if absent else [0, 1])
    detector = RelationDetector(detector=lambda images: [scene] * len(images))
    found = list(detector.stream(clip(tmp_path / "gaps.mp4", seconds), rules=[Rule(absent=absent, **RIDING)]))
    assert [(alert.kind, alert.subject_id) for alert in found] == [("begin", 0), ("end", 0)]
    assert found[1].seconds == pytest.approx((0, 24.5), abs=0.2)


def test_an_episode_ends_if_its_subject_left_while_frames_were_dropped(tmp_path):
    seconds = np.arange(90) / 10
    seconds[40:] += 6
    scenes = dict.fromkeys(range(40), Detections([RIDER, MOUNT], ["person", "horse"]))
    scenes |= dict.fromkeys(range(40, 90), Detections([MOUNT], ["horse"]))
    video = clip(tmp_path / "gap.mp4", seconds)
    _, end = RelationDetector().stream(video, objects=scenes, rules=[Rule(**RIDING)])
    assert end.seconds[1] < 10.6


def test_a_zone_holds_the_bottom_centre():
    rules = [
        Rule("low", zone=[[0, 0.5], [1, 0.5], [1, 1], [0, 1]], **RIDING),
        Rule("high", zone=[[0, 0], [1, 0], [1, 0.5], [0, 0.5]], **RIDING),
    ]
    assert {alert.rule for alert in alerts(lambda second: rider(True), 3, *rules)} == {"low"}
    assert rules[0].covers(np.array([0, 0, 99, 239]), (320, 240))


def test_absence_fires_for_the_one_without_and_not_for_those_who_cannot_be_judged():
    walker, tiny, headless, hidden = [270, 40, 309, 169], [5, 200, 14, 229], [30, 0, 69, 99], [275, 30, 304, 129]

    def objects(second):
        return [*rider(True), *(("person", box) for box in (walker, tiny, headless, hidden))]

    found = alerts(objects, 4, Rule(absent=True, seconds=2, predicate="ride", object="horse"))
    assert [(alert.kind, alert.subject_box.tolist()) for alert in found] == [("begin", walker), ("end", walker)]
    assert (found[0].absent, found[0].object_id, found[0].object_box) == (True, None, None)


def test_without_rules_each_likely_relation_is_an_alert():
    found = alerts(lambda second: rider(True), 3)
    begun = [(alert.subject, alert.predicate, alert.object) for alert in found if alert.kind == "begin"]
    assert ("person", "ride", "horse") in begun
    assert len(found) == 2 * len(set(begun))
    assert min(alert.score for alert in found) >= 0.3


def test_nothing_piles_up_in_the_log_of_a_long_watch():
    detector = scripted(lambda second: [("person", RIDER), *[("horse", MOUNT)] * (second % 10 < 4)])
    one_pass = detector.for_rules([Rule(**RIDING)]).video_pass(
        VideoSource(frames(60), FPS), None, Live(threading.Event())
    )
    assert len(list(rule_alerts(one_pass, [Rule(**RIDING)]))) == 12
    assert [len(track.frames) <= 3 * FPS for track in one_pass.reader.log.tracks()] == [True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[rule]]\npredicate = wear\nobject = "helmet"', "line 2"),
        (
            '[[rule]]\npredicate = "wear"\nobjects = "helmet"',
            "rule 1: there is no key 'objects'. Did you mean 'object'",
        ),
        ('[[rule]]\nobject = "helmet"', "rule 1: predicate is missing"),
        ('[rule]\npredicate = "wear"', "two brackets"),
        ('[[rules]]\npredicate = "wear"', "rules is not known"),
        ("", "has no rule"),
        ('[[rule]]\npredicate = "not wear"\nobject = "helmet"', "absent = true"),
        ('[[rule]]\npredicate = "wear"\nobject = ["hat", "cap"]', "object must be text"),
        ('[[rule]]\npredicate = "wear"\nobject = "hat"\nseconds = "two"', "seconds must be a number"),
        ('[[rule]]\npredicate = "wear"\nobject = "hat"\nseconds = 00:00:02', "seconds must be a number"),
        ('[[rule]]\npredicate = "wear"\nobject = "hat"\nmin_score = 30', "min_score must be from 0 to 1"),
        ('[[rule]]\npredicate = "wear"\nobject = "hat"\nzone = [[0, 0], [640, 0], [640, 480]]', "shares of the frame"),
        ('[[rule]]\npredicate = "wear"\nobject = "hat"\nzone = [[0, 0], [1, 1], [0.5, 0.5]]', "enclose"),
        ('[[rule]]\npredicate = "wear"\nobject = "hat"\n' * 2, "2 rules are called"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InputError, match=f"site.toml: .*{message}"):
        read_rules(tmp_path / "site.toml")


def test_a_file_from_notepad_is_read(tmp_path):
    (tmp_path / "site.toml").write_bytes(b'\xef\xbb\xbf[[rule]]\r\npredicate = "ride"\r\nobject = "horse"\r\n')
    assert read_rules(tmp_path / "site.toml") == [Rule(**RIDING)]
