"""What skipping still frames saves on a video, and how far its results then agree with those of looking at all.

python benchmarks/stillness.py VIDEO
"""

from collections import Counter

import common
import numpy as np

from jaxvrd import RelationDetector, score
from jaxvrd.core.cache import keep_compiled_code
from jaxvrd.core.geometry import iou
from jaxvrd.vision.named import NamedDetector
from jaxvrd.vision.siglip.weights import SiglipEncoder

BEST = 20
passes = Counter()


def counting(network, method):
    def counted(self, images, *more):
        passes[network] += len(images)
        return method(self, images, *more)

    return counted


def overlap(first, second):
    """The IoU of two tracks, averaged over the frames of either."""
    shared = np.intersect1d(first.frames, second.frames)
    total = iou(first.at(shared), second.at(shared)).sum() if len(shared) and first.label == second.label else 0
    return total / len(np.union1d(first.frames, second.frames))


def main():
    parser = common.parser(__doc__)
    parser.add_argument("video")
    video = parser.parse_args().video
    keep_compiled_code()
    NamedDetector.known = counting("DETR", NamedDetector.known)
    NamedDetector.sightings = counting("OWL-ViT", NamedDetector.sightings)
    SiglipEncoder.patches = counting("SigLIP", SiglipEncoder.patches)
    results = []
    for settings in ({"still": 0}, {}):
        passes.clear()
        results.append(RelationDetector(config=settings)(video))
        print(settings or "default", dict(passes), flush=True)
    every, default = results
    for track in every.objects.values():
        best = max(overlap(track, other) for other in default.objects.values())
        print(f"{track.label}, score {track.score:.2f}, frames {track.begin} to {track.end}: overlap {best:.2f}")
    agreement = score({video: default}, {video: every[:BEST]}).metrics["detection/mAP"]
    print(f"mAP against the best {BEST} relations of still=0: {agreement:.1f}")


if __name__ == "__main__":
    main()
