"""HDR to ordinary colour. Read as if it were ordinary, HDR looks grey and washed out."""

from functools import cache

import numpy as np

# FFmpeg's numbers for the two HDR transfer functions.
PQ, HLG = 16, 18

_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
_HLG_PEAK_NITS = 1000
# Light up to this share of reference white is kept as it is. Everything brighter is squeezed into the rest.
_KNEE = 0.75
_BRIGHTEST = 4.0
_LEVELS = 1 << 16
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], dtype=np.float32
)
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], dtype=np.float32)


def tone_map(pixels: np.ndarray, transfer: int) -> np.ndarray:
    """uint8 BT.2020 RGB in PQ or HLG, to uint8 BT.709 RGB."""
    light = _light_of_signal(transfer)[pixels.reshape(-1, 3)]
    if transfer == HLG:  # HLG carries the scene's light. A display raises its luminance to the power 1.2.
        light *= ((light @ _BT2020_LUMA) ** 0.2)[:, None]
    peak_nits = _HLG_PEAK_NITS if transfer == HLG else 10_000
    levels = light @ (_BT2020_TO_BT709.T * (peak_nits / _REFERENCE_WHITE_NITS / _BRIGHTEST * (_LEVELS - 1)))
    return _signal_of_level()[levels.clip(0, _LEVELS - 1).astype(np.uint16)].reshape(pixels.shape)


@cache
def _light_of_signal(transfer: int) -> np.ndarray:
    """For each 8-bit value, linear light from 0 to 1 (ITU-R BT.2100)."""
    signal = np.arange(256) / 255
    if transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        power = signal ** (1 / 78.84375)
        light = (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    return light.astype(np.float32)


@cache
def _signal_of_level() -> np.ndarray:
    light = np.linspace(0, _BRIGHTEST, _LEVELS)
    squeezed = np.where(light <= _KNEE, light, _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE)))
    return np.round(255 * squeezed ** (1 / 2.4)).astype(np.uint8)
