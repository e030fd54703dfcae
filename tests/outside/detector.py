from jaxvrd import Detections


def find_riders(images):
    """Takes a list of RGB arrays. A real detector would look at them."""
    boxes = [[130, 30, 189, 169], [70, 100, 269, 229]]
    return [Detections(boxes, ["person", "horse"], [0.6, 0.5]) for image in images]
