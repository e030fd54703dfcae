"""People's AP50 in MOT videos, for DETR alone and with FGFA, as they are and with one frame in three blurred.

    python benchmarks/fgfa.py --data DIR [--reach 1]

DIR holds NAME.mp4 with its ground truth NAME.txt. Every frame is detected, at the size that `detect` uses for videos.
"""

from pathlib import Path

import common
import numpy as np
from scipy.ndimage import uniform_filter1d

from jaxvrd import load_detector
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.records.detections import NO_DETECTIONS
from jaxvrd.formats.files import digest
from jaxvrd.formats.mot import read_mot
from jaxvrd.formats.videos import VideoSource
from jaxvrd.inference.config import VIDEO_SIZE
from jaxvrd.metrics import detection_ap
from jaxvrd.report.tables import print_table
from jaxvrd.vision.detr import detector as detr

BLUR = 25  # pixels of sideways motion


def remembering(backbone, features):
    """The backbone sees each frame once, whatever the case."""

    def remembered(params, images, sizes):
        if digest(images) not in features:
            features[digest(images)] = backbone(params, images, sizes)
        return features[digest(images)]

    return remembered


def images_of(video, blurred):
    for frame in VideoSource(video).frames():
        yield uniform_filter1d(frame.image(), BLUR, axis=1) if blurred and frame.index % 3 == 2 else frame.image()


def people_ap(detector, video, blurred, reach):
    """With a reach of 0, the features are the frame's own."""
    found = detector.with_neighbours(images_of(video, blurred), reach)
    people = [objects.take(np.array(objects.labels, str) == "person") for objects in found]
    truth = read_mot(video.with_suffix(".txt"), ["person"]).detections
    return detection_ap([truth.get(frame, NO_DETECTIONS) for frame in range(len(people))], people)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--reach", type=int, default=1, help="frames on each side")
    options = parser.parse_args()
    keep_compiled_code()
    detector, features, rows = load_detector("detr").configured(VIDEO_SIZE, confidence=0.05), {}, []
    detr.backbone = remembering(detr.backbone, features)
    for video in sorted(options.data.glob("*.mp4")):
        features.clear()
        for blurred in (False, True):
            aps = [people_ap(detector, video, blurred, reach) for reach in (0, options.reach)]
            rows.append([video.stem, "blurred" if blurred else "as it is", *aps])
    print_table(["video", "", "DETR alone", "with FGFA"], rows, text_columns=2)


if __name__ == "__main__":
    main()
