"""Samples of more than 8 bits, and HDR colours, as the 8-bit pictures that the networks learned from."""

from functools import cache

import numpy as np
from PIL import Image, ImageFilter

PQ, HLG = 16, 18  # the transfer characteristics of HDR, as ITU-T H.273 numbers them
_WHITE_LEVELS = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16, 32)))
_OUTLIER_PERCENT = 0.1  # the percentage at each end that may be dead or hot pixels
_REFERENCE_WHITE = 203  # cd/m2 (ITU-R BT.2408)
_HLG_PEAK = 1000  # cd/m2
_KNEE = 0.7  # of the reference white; brighter light is compressed
_TABLE_SIDE = 52  # so that every fifth 8-bit value has an entry
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def to_8_bits(samples: np.ndarray) -> np.ndarray:
    """Converts integers or floats of any range to uint8.

    Files do not say how many bits the sensor used, so white is the top of the smallest usual depth that fits. Samples
    that span less than half of that range, as a thermal camera's do, are stretched to the full range.
    """
    known = samples[np.isfinite(samples)]
    if not known.size:
        return np.zeros(samples.shape, np.uint8)
    least, most = float(known.min()), float(known.max())
    low, high = np.percentile(known.astype(np.float64), [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT])
    if low == high:
        low, high = least, most
    white = next((level for level in _WHITE_LEVELS if most <= level), np.inf)
    if low == high or (least >= 0 and high - low >= white / 2):
        low, high = 0, white
    scaled = (np.nan_to_num(samples, nan=low).clip(low, high) - np.float64(low)) * (255 / (high - low))
    return scaled.round().astype(np.uint8)


def to_sdr(image: np.ndarray, transfer: int) -> np.ndarray:
    """Tone-maps an HDR image [H, W, 3] to BT.709. It is unchanged unless `transfer` is PQ or HLG."""
    return np.asarray(Image.fromarray(image).filter(_tone_table(transfer))) if transfer in (PQ, HLG) else image


@cache
def _tone_table(transfer: int) -> ImageFilter.Color3DLUT:
    steps = np.linspace(0, 1, _TABLE_SIDE)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], -1)  # red changes fastest
    light = (_pq_light(signal) if transfer == PQ else _hlg_light(signal)) / _REFERENCE_WHITE
    light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
    # All channels are scaled as the brightest is, which keeps the hue.
    brightest = np.maximum(light.max(-1, keepdims=True), _KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    light *= (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / brightest
    return ImageFilter.Color3DLUT(_TABLE_SIDE, (light ** (1 / 2.4)).astype(np.float32))


def _pq_light(signal: np.ndarray) -> np.ndarray:
    """Converts a PQ signal to cd/m2, by ITU-R BT.2100."""
    power = signal ** (1 / 78.84375)
    return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_light(signal: np.ndarray) -> np.ndarray:
    """Converts an HLG signal to cd/m2, by ITU-R BT.2100."""
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return _HLG_PEAK * (scene @ _BT2020_LUMINANCE)[..., None] ** 0.2 * scene
