import numpy as np
import pytest
from scipy import ndimage

from jaxvrd import InputError, Track
from jaxvrd.formats.videos import VideoSource
from jaxvrd.vision.load import as_encoder
from jaxvrd.vision.motion.camera import camera_flow
from jaxvrd.vision.motion.fgfa import aggregated_features
from jaxvrd.vision.motion.flow import optical_flow
from jaxvrd.vision.motion.trajectories import dense_trajectories

SHAPE = 64, 96


def texture(seed, shape=(200, 300)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5)
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.float32)


def view(x, y=0):
    """What a camera sees of a wall after it has panned this far."""
    return ndimage.shift(texture(0), (-50 - y, -50 - x))[: SHAPE[0], : SHAPE[1]]


def scene(frames):
    """The camera pans right by a pixel a frame, while a square falls."""
    for frame in range(frames):
        image = view(frame)
        image[frame : 36 + frame, 40:76] = texture(1, (36, 36))
        yield image


@pytest.mark.parametrize("shift", [(0, 0), (0.4, -0.7), (-6, 3)])
def test_the_flow_finds_a_shift_under_a_change_of_light(shift):
    flow = optical_flow(view(0), view(*shift) + 8)
    assert np.abs(flow + np.reshape(shift, (2, 1, 1)))[:, 12:-12, 12:-12].mean() < 0.1


def test_blank_frames_have_no_flow_and_no_trajectories():
    blank = np.full(SHAPE, 90, np.float32)
    assert np.abs(optical_flow(blank, blank)).max() == 0
    assert [len(found.paths) for found in dense_trajectories([blank] * 16)] == [0]
    assert not list(dense_trajectories([blank] * 15))


def test_the_cameras_homography_is_found_behind_a_moving_object():
    y, x = np.indices(SHAPE, np.float32)
    depth = 1 + 2e-4 * x
    camera = np.stack([(1.01 * x - 0.02 * y + 3) / depth - x, (0.02 * x + y - 1) / depth - y])
    flow = camera.copy()
    flow[:, 10:50, 20:60] += 5
    assert np.abs(camera_flow(flow, np.ones(SHAPE, bool)) - camera).max() < 0.1


def test_trajectories_follow_the_object_and_leave_the_camera_out():
    (found,) = dense_trajectories(scene(16))
    starts, moved = found.paths[:, 0], found.paths[:, -1] - found.paths[:, 0]
    on_square = ((starts > (48, 8)) & (starts < (68, 28))).all(1)
    assert on_square.sum() > 5
    np.testing.assert_allclose(np.median(moved[on_square], 0), (0, 15), atol=1)
    assert (starts[:, 0] > 28).all()  # the wall at the left moves only with the camera
    # Without the camera's motion, the square goes one pixel right for each one down.
    steps = found.descriptors["shape"][on_square].reshape(-1, 2)
    np.testing.assert_allclose(np.median(steps, 0), np.ones(2) / 2**0.5 / 15, atol=0.01)
    widths = {name: rows.shape[1] for name, rows in found.descriptors.items()}
    assert widths == {"shape": 30, "hog": 96, "mbh": 192, "hof": 108}


def test_a_track_is_the_bag_of_the_trajectories_inside_it():
    frames = np.arange(0, 16, 3)  # as a tracker's that skips some
    square = Track(0, "box", 1, frames, np.array([40, 0, 75, 35]) + frames[:, None] * [0, 1, 0, 1])
    wall = Track(1, "wall", 1, frames, [[0, 0, 12, 63]] * 6)
    video = VideoSource([np.stack([image] * 3, -1).astype(np.uint8) for image in scene(16)])
    moving, still = (track.features for track in as_encoder("idt").tracks(video, [square, wall]))
    assert moving.shape == (1, 4001)
    assert np.linalg.norm(moving) == pytest.approx(1)
    assert moving[0, -1] < 0.3
    assert still[0, -1] == 1
    with pytest.raises(InputError, match="for video models"):
        as_encoder("idt").regions([view(0)], [np.zeros((1, 4))])


def test_fgfa_restores_a_frames_features_from_where_they_have_moved_to():
    """The camera pans by one cell of 8 pixels a frame, and the middle frame's features are noisy."""
    rng, wall = np.random.default_rng(0), ndimage.zoom(texture(2, (64, 112)), 2)
    cells = np.abs(rng.normal(size=(16, 28, 32))).astype(np.float32)
    images = [np.stack([wall[:, 8 * frame : 8 * frame + 192]] * 3, -1) for frame in range(3)]
    clean = [cells[:, frame : frame + 24] for frame in range(3)]
    noisy = [clean[0], clean[1] + rng.normal(0, 0.3, clean[1].shape).astype(np.float32), clean[2]]
    _, blended, _ = aggregated_features(zip(images, noisy, strict=True), 1)
    assert np.abs(blended - clean[1]).mean() < 0.5 * np.abs(noisy[1] - clean[1]).mean()
    np.testing.assert_allclose(list(aggregated_features(zip(images, noisy, strict=True), 0)), noisy)
