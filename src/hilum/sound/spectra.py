"""Short-time spectra and mel filters, as the field's libraries define them."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from hilum.bundles.runtime import Floats

# Slaney's mel scale is linear up to here, and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27
# So many frames' spectra stay within a core's cache.
_FRAMES_AT_ONCE = 32


def frames(samples: Floats, size: int, hop: int) -> Floats:
    """A view with a row for each frame. Frame `n` is centred on sample `n * hop`, with silence beyond the ends."""
    return sliding_window_view(np.pad(samples, size // 2), size)[::hop]


def magnitudes(framed: Floats, window: Floats, size: int | None = None) -> Floats:
    spectra = np.empty((len(framed), (size or len(window)) // 2 + 1), np.float32)
    for start in range(0, len(framed), _FRAMES_AT_ONCE):
        part = slice(start, start + _FRAMES_AT_ONCE)
        np.abs(scipy.fft.rfft(framed[part] * window, size, overwrite_x=True), out=spectra[part])
    return spectra


@cache
def hann(size: int) -> Floats:
    return np.hanning(size + 1)[:-1].astype(np.float32)


@cache
def mel_filters(rate_hz: int, size: int, count: int) -> Floats:
    """Triangles of equal area, with a row for each frequency of a transform of `size` and a column for each band."""
    mels = np.linspace(0, _KNEE_MEL + np.log(rate_hz / 2 / _KNEE_HZ) / _LOG_STEP, count + 2)
    edges = np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp(_LOG_STEP * (mels - _KNEE_MEL))) * _KNEE_HZ
    hertz = np.fft.rfftfreq(size, 1 / rate_hz)
    bands = [
        np.interp(hertz, edges[band : band + 3], (0, 2 / (edges[band + 2] - edges[band]), 0)) for band in range(count)
    ]
    return np.column_stack(bands).astype(np.float32)


def decibels(power: Floats, span_db: float = 80) -> Floats:
    """Nothing lies more than `span_db` below the loudest."""
    levels = 10 * np.log10(np.maximum(power, np.float32(1e-10)))
    floored: Floats = np.maximum(levels, levels.max() - np.float32(span_db))
    return floored


def cepstra(levels_db: Floats, count: int) -> Floats:
    coefficients: Floats = scipy.fft.dct(levels_db, norm="ortho")[..., :count]
    return coefficients
