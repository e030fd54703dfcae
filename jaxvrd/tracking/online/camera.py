"""The camera's motion between two frames, from the boxes alone: the shift that the tracks have in common."""

import numpy as np

from jaxvrd.core.geometry import centre, iou, size

_DRIFT = 0.1  # the standard deviation of the camera's random walk over one second, in box scales
_MAX_VOTERS = 32  # bounds the search in a crowd
_POSITION_WEIGHTS = np.array([0.05, 0.2])  # beside 1 for sizes, since a jolt moves boxes and keeps their sizes
_MIN_GAIN = 1.2


def find_jolt(predicted: np.ndarray, detected: np.ndarray) -> np.ndarray | None:
    """The shift [2] that best lays predicted boxes [T, 4] on detected ones [N, 4], if it is clearly better than none.

    Each track proposes the shift to the detection most like it, and each proposal is scored by the sum of the tracks'
    best IoUs.
    """
    predicted = predicted[:_MAX_VOTERS]
    shifts = centre(detected) - centre(predicted)[:, None]  # [T, N, 2]
    resizing = size(detected) - size(predicted)[:, None]
    nearest = (shifts**2 @ _POSITION_WEIGHTS + (resizing**2).sum(-1)).argmin(1)
    proposals = np.vstack([np.zeros(2), shifts[np.arange(len(predicted)), nearest]])
    shifted = predicted + np.tile(proposals, 2)[:, None]  # [1 + T, T, 4]
    support = iou(shifted[:, :, None], detected).max(2).sum(1)
    # Any one track fits its own proposal, so it takes more than one to show a jolt.
    return proposals[support.argmax()] if support.max() > _MIN_GAIN * support[0] + 1 else None


def common_shift(
    residuals: np.ndarray, precision: np.ndarray, mean_area: float, seconds: float
) -> tuple[np.ndarray, float]:
    """A small shift of the camera, to which the steadiest tracks contribute most.

    Args:
        residuals: [2, M], in pixels, from the predictions of matched tracks to their detections.
        precision: [2, M], of those residuals.
        mean_area: of the tracks' boxes.
        seconds: since the previous frame.

    Returns:
        The shift's posterior mean [2], and its squared Mahalanobis length for an average track.
    """
    pull = np.vecdot(precision, residuals)
    shift = pull / (np.add.reduce(precision, axis=1) + 1 / (_DRIFT**2 * seconds * mean_area))
    return shift, shift.dot(pull) / residuals.shape[1]
