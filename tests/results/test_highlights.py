import numpy as np

from jaxvrd import VideoRelation, VideoRelations
from jaxvrd.report.highlights import edges_of


def test_objects_of_one_class_are_numbered_as_they_appear():
    def chase(score, begin, dog):
        boxes = np.tile([0.0, 0, 9, 9], (10, 1))
        return VideoRelation("dog", "chase", "ball", score, begin, begin + 10, boxes, boxes, None, dog, 0)

    edges = edges_of(VideoRelations.from_rows([chase(0.9, 50, dog=1), chase(0.5, 0, dog=2)], {}))
    assert [edge.text for edge in edges] == ["dog 2 chase ball", "dog 1 chase ball"]
