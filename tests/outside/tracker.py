from dataclasses import dataclass, replace


@dataclass(frozen=True)
class ByRow:
    """For a detector that always lists its objects in the same order."""

    first: int = 100

    def __call__(self, frames):
        for frame in frames:
            ids = range(self.first, self.first + len(frame.detections))
            yield frame._replace(detections=replace(frame.detections, ids=ids))
