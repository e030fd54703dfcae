"""A Kalman filter over the boxes of all tracks at once.

A box's coordinates are its centre's x, its bottom edge, its width and its height: the bottom edge stays on the ground
while a pose changes. Each coordinate has its own filter of position and velocity. Variances are in units of the box's
area, and times are in seconds, so one model serves any resolution and frame rate. A box's scale is its area's root.

Arrays put the coordinate first and the track last, which makes NumPy's many small operations on them cheaper.
"""

import math
from functools import lru_cache

import numpy as np

# Standard deviations of x, bottom, width and height, in scales. A size has no velocity: it only drifts.
_SPEED = np.array([0.6, 0.2, 0.0, 0.0])  # for each second
_DRIFT = np.array([0.1, 0.07, 0.2, 0.15])  # of the random walk over one second
_JITTER = np.array([0.01, 0.01, 0.02, 0.02])  # of a detection whose confidence is 1
_JITTER_GROWTH = 15.0  # at confidence 0, the jitter is larger by this many times itself
_VELOCITY_SECONDS = 1.0  # the time constant at which a velocity fades
_DEGREES_OF_FREEDOM = 3.0  # of the Student's t residuals, whose heavy tails allow for sudden moves

_ADAPTATION_RATE = 0.15
_MAX_SURPRISE = 20.0  # the most that one squared, standardised residual counts towards the agility
_MIN_AGILITY = 0.1
_MAX_AGILITY = 1000.0

_JITTER_VARIANCE = _JITTER[:, None] ** 2
_FROM_CORNERS = np.array([[0.5, 0, 0.5, 0], [0, 0, 0, 1], [-1, 0, 1, 0], [0, -1, 0, 1]])
_TO_CORNERS = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -1, 0, 0]])
_END_PIXEL = np.array([[0.0], [0.0], [1.0], [1.0]])  # a box includes its ends, so its size is x2 - x1 + 1


def to_coordinates(boxes: np.ndarray) -> np.ndarray:
    """Boxes [N, 4] as coordinates [4, N]."""
    return _FROM_CORNERS.dot(boxes.T) + _END_PIXEL


def to_boxes(coordinates: np.ndarray) -> np.ndarray:
    """Coordinates [4, N] as boxes [N, 4]."""
    return (coordinates - _END_PIXEL).T.dot(_TO_CORNERS)


def _noise(confidences: np.ndarray) -> np.ndarray:
    """[4, N]: the variance of detections. Occluded and blurred objects have both low scores and poor boxes."""
    return _JITTER_VARIANCE * (1 + _JITTER_GROWTH - _JITTER_GROWTH * confidences) ** 2


_USUAL_NOISE = _noise(np.array([0.85]))  # gates assume this, so that they do not depend on the detection


@lru_cache(maxsize=64)
def _transition(seconds: float) -> np.ndarray:
    """[24, 24]: the whole prediction step, which is linear in the state, the process noise included.

    The velocity is an Ornstein-Uhlenbeck process, integrated exactly, so that any interval is as good as any other.
    """
    steps = seconds / _VELOCITY_SECONDS
    decay = math.exp(-steps)
    travel = _VELOCITY_SECONDS * (1 - decay)  # how far a velocity of 1 carries a track
    spread = _VELOCITY_SECONDS**2 * (2 * steps - 3 + 4 * decay - decay**2)
    transition = np.zeros((6, 4, 6, 4))
    for axis, (speed, drift) in enumerate(zip(_SPEED.tolist(), _DRIFT.tolist(), strict=True)):
        block: list[list[float]] = [
            [1, travel, 0, 0, 0, 0],
            [0, decay, 0, 0, 0, 0],
            [0, 0, 1, 2 * travel, travel**2, speed**2 * spread + drift**2 * seconds],
            [0, 0, 0, decay, decay * travel, speed**2 * travel * (1 - decay)],
            [0, 0, 0, 0, decay**2, speed**2 * (1 - decay**2)],
            [0, 0, 0, 0, 0, 1],
        ]
        transition[:, axis, :, axis] = block
    return transition.reshape(24, 24)


class Motion:
    """The motion of T tracks.

    Attributes:
        state: [6, 4, T]. For each coordinate: the position, the velocity, the position's variance, their covariance,
            the velocity's variance, and the agility. The agility multiplies the process noise and is learned from the
            track's residuals, so that a walker's gate narrows and a ball's widens.
    """

    def __init__(self) -> None:
        self.state = np.zeros((6, 4, 0))

    @property
    def position(self) -> np.ndarray:
        """[4, T], in pixels."""
        return self.state[0]

    @property
    def area(self) -> np.ndarray:
        """[T], in square pixels."""
        return self.state[0, 2] * self.state[0, 3]

    def add(self, coordinates: np.ndarray, confidences: np.ndarray) -> None:
        """Starts a track at rest for each detection."""
        state = np.zeros((6, *coordinates.shape))
        position, _, position_variance, _, velocity_variance, agility = state
        position[:] = coordinates
        position_variance[:] = _noise(confidences)
        velocity_variance[:] = _SPEED[:, None] ** 2
        agility[:] = 1
        self.state = np.concatenate([self.state, state], axis=2)

    def keep(self, alive: list[bool]) -> None:
        self.state = self.state.compress(alive, axis=2)

    def predict(self, seconds: float) -> None:
        """Moves every track on by this interval."""
        transition = _transition(round(seconds, 6))  # rounded, so that a steady frame rate hits the cache
        self.state = transition.dot(self.state.reshape(24, -1)).reshape(self.state.shape)

    def shift(self, offset: np.ndarray) -> None:
        """Moves every track by the camera's offset [2]."""
        self.state[0, :2] += offset[:, None]

    def gates(self) -> tuple[np.ndarray, np.ndarray]:
        """The precision [4, T] of each track's next detection, in pixels, and the log of its gate's volume [T]."""
        variance = self.state[2] + _USUAL_NOISE
        return 1 / (variance * self.area), 0.5 * np.log(np.multiply.reduce(variance))

    def squared_distances(self, coordinates: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """[T, N]: the squared Mahalanobis distance from each prediction to each detection."""
        residuals = coordinates[:, None] - self.position[:, :, None]
        return np.add.reduce(residuals * residuals * precision[:, :, None])

    def allow_jump(self, tracks: np.ndarray, coordinates: np.ndarray, seconds: float) -> None:
        """Lets the next update explain these detections by a sudden change of velocity, `seconds` ago."""
        position, _, position_variance, covariance, velocity_variance, agility = self.state[:, :2]
        jump = (coordinates[:2] - position[:, tracks]) ** 2 / self.area[tracks]
        position_variance[:, tracks] += jump
        covariance[:, tracks] += jump / seconds
        velocity_variance[:, tracks] += jump / seconds**2
        agility[:, tracks] = np.maximum(agility[:, tracks], jump / (seconds * _SPEED[:2, None]) ** 2)

    def update(self, tracks: np.ndarray, coordinates: np.ndarray, confidences: np.ndarray) -> None:
        """Corrects these tracks, each by its detection."""
        state = self.state.take(tracks, axis=2)
        position, velocity, position_variance, covariance, velocity_variance, agility = state
        residual = coordinates - position
        noise = _noise(confidences)
        variance = position_variance + noise
        weighted = residual / variance
        surprise = residual * weighted / (position[2] * position[3])  # 1 on average if the model is right
        position += position_variance * weighted
        velocity += covariance * weighted
        velocity_variance -= covariance * covariance / variance
        remaining = noise / variance
        position_variance *= remaining
        covariance *= remaining
        growth = 1 - _ADAPTATION_RATE + _ADAPTATION_RATE * np.minimum(surprise, _MAX_SURPRISE)
        np.minimum(np.maximum(agility * growth, _MIN_AGILITY), _MAX_AGILITY, out=agility)
        self.state[:, :, tracks] = state


def residual_cost(squared_distances: np.ndarray) -> np.ndarray:
    """The negative log density of a standard four-dimensional Student's t, up to a constant."""
    return (_DEGREES_OF_FREEDOM + 4) / 2 * np.log1p(squared_distances / _DEGREES_OF_FREEDOM)
