"""The papers' features: the cough paper's 26 means from one transform, and the breath paper's MFCCs."""

from functools import cache

import numpy as np

from hilum.bundles.runtime import Floats
from hilum.sound.spectra import cepstra, decibels, frames, hann, magnitudes, mel_filters

RATE_HZ = 22050
_SIZE, _HOP, _MELS, _MFCCS = 2048, 512, 128, 20
_HERTZ = np.fft.rfftfreq(_SIZE, 1 / RATE_HZ).astype(np.float32)
_MOMENTS = [_HERTZ**order for order in range(3)]
_ROLL_OFF_SHARE = 0.85
_ROLL_OFF_BLOCK = 32
_TINY = np.finfo(np.float32).tiny
_PITCHED = slice(*np.searchsorted(_HERTZ, (150, 4000)))
_PEAK_SHARE = 0.1
_A0_HZ = 27.5

_EMPHASIS = 0.97
# Frames of 25 ms, every 10 ms.
_BREATH_FRAME, _BREATH_HOP, _BREATH_SIZE, _BREATH_MELS = 552, 220, 1024, 40


def cough_features(samples: Floats) -> Floats:
    """Chroma, RMS, centroid, bandwidth, roll-off, zero crossings and 20 MFCCs, with librosa's defaults."""
    magnitude = magnitudes(frames(samples, _SIZE, _HOP), hann(_SIZE))
    power = np.square(magnitude)
    shape = [_chroma(power), _rms(samples), *_centroid_and_bandwidth(magnitude), _roll_off(magnitude)]
    levels_db = decibels(power @ mel_filters(RATE_HZ, _SIZE, _MELS))
    # The transform is linear, so the mean of the MFCCs is the MFCC of the mean.
    return np.array([*shape, _crossing_rate(samples), *cepstra(levels_db.mean(axis=0), _MFCCS)], np.float32)


def breath_features(samples: Floats) -> Floats:
    """The means of 20 MFCCs, after pre-emphasis and under Hamming windows."""
    emphasised = np.append(samples[:1], samples[1:] - np.float32(_EMPHASIS) * samples[:-1])
    window = np.hamming(_BREATH_FRAME).astype(np.float32)
    power = np.square(magnitudes(frames(emphasised, _BREATH_FRAME, _BREATH_HOP), window, _BREATH_SIZE))
    levels_db = decibels(power @ mel_filters(RATE_HZ, _BREATH_SIZE, _BREATH_MELS))
    return cepstra(levels_db.mean(axis=0), _MFCCS)


def _frame_sums(values: Floats) -> Floats:
    """The sum in each frame of values that are already padded. Frames overlap, so each hop is summed once."""
    hops = values[: len(values) // _HOP * _HOP].reshape(-1, _HOP).sum(axis=1, dtype=np.float32)
    return np.convolve(hops, np.ones(_SIZE // _HOP, np.float32), "valid")


def _rms(samples: Floats) -> float:
    return float(np.sqrt(_frame_sums(np.pad(np.square(samples), _SIZE // 2)) / _SIZE).mean())


def _crossing_rate(samples: Floats) -> float:
    negative = samples < -1e-10
    crossed = np.pad(negative[1:] != negative[:-1], (_SIZE // 2 + 1, _SIZE // 2))
    counts = _frame_sums(crossed)
    # A crossing into a frame's first sample is not within it.
    return float((counts - crossed[::_HOP][: len(counts)]).mean()) / _SIZE


def _centroid_and_bandwidth(magnitude: Floats) -> tuple[float, float]:
    total, first, second = np.array([magnitude @ each for each in _MOMENTS], np.float64)
    total[total < _TINY] = 1
    centroid = first / total
    return float(centroid.mean()), float(np.sqrt(np.maximum(second / total - centroid**2, 0)).mean())


def _roll_off(magnitude: Floats) -> float:
    """A running sum over every frequency is slow, so the block is found first and the frequency within it."""
    rows, blocks = np.arange(len(magnitude)), magnitude[:, :-1].reshape(len(magnitude), -1, _ROLL_OFF_BLOCK)
    sums = np.einsum("fbk->fb", blocks)
    running = sums.cumsum(axis=1)
    wanted = _ROLL_OFF_SHARE * (running[:, -1:] + magnitude[:, -1:])
    block = (running[:, :-1] < wanted).sum(axis=1)
    within = (running - sums)[rows, block, None] + blocks[rows, block].cumsum(axis=1)
    return float(_HERTZ[block * _ROLL_OFF_BLOCK + (within < wanted).sum(axis=1)].mean())


def _chroma(power: Floats) -> float:
    classes = power @ _chroma_filters(_tuning(power))
    loudest = classes.max(axis=1, keepdims=True)
    return float((classes / np.where(loudest < _TINY, 1, loudest)).mean())


def _tuning(power: Floats) -> float:
    """The commonest distance, in semitones, of the stronger spectral peaks from equal temperament."""
    rows, bins = np.nonzero(power[:, _PITCHED] > _PEAK_SHARE * power.max(axis=1, keepdims=True))
    places = rows * power.shape[1] + (bins := bins + _PITCHED.start)
    below, own, above = (power.ravel()[places + step] for step in (-1, 0, 1))
    peaks = np.flatnonzero((own > below) & (own >= above))
    if not len(peaks):
        return 0.0
    below, own, above = below[peaks], own[peaks], above[peaks]
    # The top of the parabola through each peak and its neighbours.
    slope, bend = (above - below) / 2, above + below - 2 * own
    shift = np.divide(-slope, bend, out=np.zeros_like(slope), where=np.abs(slope) < np.abs(bend))
    heights, hertz = own + slope * shift / 2, ((bins[peaks] + shift) * _HERTZ[1]).astype(np.float32)
    semitones = 12 * np.log2(hertz[heights >= np.median(heights)] / np.float32(_A0_HZ))
    counts, edges = np.histogram(semitones - np.floor(semitones + 0.5), np.linspace(-0.5, 0.5, 101))
    return float(edges[counts.argmax()])


@cache
def _chroma_filters(tuning: float) -> Floats:
    """Ellis's filters: a bell around each pitch class, fading away from the fifth octave."""
    semitones = 12 * np.log2(np.arange(1, len(_HERTZ) + 1) * float(_HERTZ[1]) / _A0_HZ) - tuning
    semitones = np.insert(semitones, 0, semitones[0] - 18)
    semitones, widths = semitones[:-1, None], np.maximum(np.diff(semitones), 1)[:, None]
    bells = np.exp(-2 * (((semitones - np.arange(12) + 6) % 12 - 6) / widths) ** 2)
    fading = np.exp(-((semitones / 12 - 5) ** 2) / 8)
    filters: Floats = (bells / np.linalg.norm(bells, axis=1, keepdims=True) * fading).astype(np.float32)
    return filters
