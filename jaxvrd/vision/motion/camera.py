"""Estimates the camera's part of an optical flow, as a homography."""

import jax
import jax.numpy as jnp

from jaxvrd.core.arrays import Array
from jaxvrd.vision.motion.filters import pixel_grid

_STEP = 6  # pixels between the points that the fit sees
_TOLERANCES = (4.0, 2.0, 1.0, 0.5, 0.5)  # pixels, for each round; 1 is the published bound on an inlier


def camera_flow(flow: Array, is_textured: Array) -> Array:
    """[2, H, W]: the flow of the homography that most textured points follow.

    It is fitted by reweighted least squares with the Geman-McClure loss, from the median motion on.

    Args:
        flow: [2, H, W].
        is_textured: [H, W], where the flow can be trusted.
    """
    # Centred coordinates of about 1 keep the equations well conditioned in float32.
    unit = max(flow.shape[1:]) / 2
    grid = pixel_grid(flow.shape[1:])
    grid = (grid - grid.mean((1, 2), keepdims=True)) / unit
    points = grid[:, ::_STEP, ::_STEP].reshape(2, -1)
    motions = flow[:, ::_STEP, ::_STEP].reshape(2, -1) / unit
    trusted = is_textured[::_STEP, ::_STEP].ravel()
    equations = _equations(points, points + motions)

    def refit(change: jax.Array, tolerance: jax.Array) -> tuple[jax.Array, None]:
        errors = jnp.square(_motion(change, points) - motions).sum(0) * (unit / tolerance) ** 2
        weighted = equations * trusted / jnp.square(1 + errors)
        normal = jnp.einsum("iap,jap->ij", weighted, equations, precision="highest")
        return jnp.linalg.solve(normal + 1e-3 * jnp.eye(8), (weighted * motions).sum((1, 2))), None

    median = jnp.nan_to_num(jnp.nanmedian(jnp.where(trusted, motions, jnp.nan), 1))
    change, _ = jax.lax.scan(refit, jnp.zeros(8).at[jnp.array([2, 5])].set(median), jnp.array(_TOLERANCES))
    return unit * _motion(change, grid)


def _equations(points: Array, targets: Array) -> Array:
    """[8, 2, P]: how the motion along x and y depends on each entry of the homography."""
    (x, y), (to_x, to_y) = points, targets
    zero, one = jnp.zeros_like(x), jnp.ones_like(x)
    along_x = jnp.stack([x, y, one, zero, zero, zero, -x * to_x, -y * to_x])
    along_y = jnp.stack([zero, zero, zero, x, y, one, -x * to_y, -y * to_y])
    return jnp.stack([along_x, along_y], 1)


def _motion(change: Array, points: Array) -> Array:
    """The motion of points [2, ...] under the identity plus the first eight entries of a 3 by 3 matrix."""
    x, y = points
    depth = jnp.maximum(1 + change[6] * x + change[7] * y, 0.1)
    moved = jnp.stack([change[0] * x + change[1] * y + change[2], change[3] * x + change[4] * y + change[5]])
    return (points + moved) / depth - points
