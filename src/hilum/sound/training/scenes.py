"""Four-second scenes for the listener to learn from: real clips, altered and mixed, with a label for each step."""

from collections.abc import Mapping, Sequence

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

from hilum.bundles.runtime import Floats
from hilum.sound.listening import CHUNK_STEPS, PEAK, RATE_HZ, STEP_SAMPLES, Sound, step_levels_db

UNSURE = -1
Labels = NDArray[np.int64]

_SAMPLES = CHUNK_STEPS * STEP_SAMPLES
_SECONDS = np.arange(_SAMPLES) / RATE_HZ
_SHARES = {Sound.COUGH: 0.4, Sound.BREATH: 0.15, Sound.VOICE: 0.12, Sound.OTHER: 0.33}
# How far below a clip's loudest step its sound is still sure. A cough's clip also holds the breaths between.
_SURE_DB = {Sound.COUGH: 16, Sound.BREATH: 18, Sound.VOICE: 25, Sound.OTHER: 30}
_QUIET_DB = 42


def scene(clips: Mapping[Sound, Sequence[Floats]], random: Generator) -> tuple[Floats, Labels]:
    samples, labels = _part(clips, _any_sound(clips, random), random)
    if random.random() < 0.3:  # one sound follows another
        cut = int(random.integers(10, CHUNK_STEPS - 10))
        later, later_labels = _part(clips, _any_sound(clips, random), random)
        samples[cut * STEP_SAMPLES :] = later[cut * STEP_SAMPLES :] * _gain(-10, 5, random)
        labels[cut:] = later_labels[cut:]
    if random.random() < 0.3:
        behind = Sound.VOICE if Sound.VOICE in clips and random.random() < 0.3 else Sound.OTHER
        samples += _part(clips, behind, random)[0] * _gain(-38, -18, random)
        labels[labels == Sound.QUIET] = UNSURE
    samples = _through_a_phone(samples, random)
    # A chunk of a longer clip need not hold its loudest sound.
    level = PEAK * (_gain(-18, 0, random) if random.random() < 0.4 else 1)
    return (samples * (level / max(np.abs(samples).max(), 0.3))).astype(np.float32), labels


def _any_sound(clips: Mapping[Sound, Sequence[Floats]], random: Generator) -> Sound:
    shares = np.array([_SHARES[each] for each in clips])
    return list(clips)[random.choice(len(shares), p=shares / shares.sum())]


def _part(clips: Mapping[Sound, Sequence[Floats]], sound: Sound, random: Generator) -> tuple[Floats, Labels]:
    if sound == Sound.OTHER and (sound not in clips or random.random() < 0.35):
        clip = _made_up(random)
    else:
        clip = clips[sound][int(random.integers(len(clips[sound])))]
        stretch = random.uniform(*((0.6, 1.6) if sound == Sound.OTHER else (0.87, 1.15)))
        clip = soxr.resample(clip, RATE_HZ, round(RATE_HZ * stretch), "LQ")
    if sound != Sound.COUGH and random.random() < 0.3:  # or a short clip would always be a cough
        length = min(len(clip), int(random.uniform(0.6, 3) * RATE_HZ))
        start = np.clip(np.abs(clip).argmax() - random.integers(length), 0, len(clip) - length)
        clip = clip[start : start + length]
    clip = clip / max(np.abs(clip).max(), 1e-6)
    # Mostly from its start, as screening cuts it.
    offset = 0 if random.random() < 0.4 else random.integers(-RATE_HZ, max(len(clip) - _SAMPLES // 2, 1))
    samples = np.pad(clip, _SAMPLES)[_SAMPLES + offset :][:_SAMPLES].astype(np.float32)
    below_db = step_levels_db(clip.astype(np.float32)).max() - step_levels_db(samples)
    return samples, np.select([below_db < _SURE_DB[sound], below_db > _QUIET_DB], [sound, Sound.QUIET], UNSURE)


def _made_up(random: Generator) -> Floats:
    """Noise, a hum, beeps, a tune or knocks: what a clinic sounds like, and the real clips lack."""
    if random.random() < 0.45:
        sound = _coloured(random.standard_normal(_SAMPLES).astype(np.float32), random.uniform(-1.2, 0.5))
    else:
        notes = np.repeat(random.uniform(0, random.choice([0, 1.5]), 16), _SAMPLES // 16)
        glide = random.choice([0, random.uniform(-0.7, 0.7)]) * _SECONDS
        phase = 2 * np.pi * np.cumsum(2 ** (random.uniform(5.6, 11) + notes + glide)) / RATE_HZ
        sound = np.sum(
            [np.sin(phase * part) * random.random() / part for part in range(1, random.choice([2, 4, 9]))], 0
        )
    since = (_SECONDS + random.random()) % random.uniform(0.15, 2)
    steady, beeping, struck = 1, since < random.uniform(0.05, 0.6), np.exp(-since / random.uniform(0.004, 0.12))
    return np.asarray(sound * (steady, beeping, struck)[random.integers(3)], np.float32)


def _through_a_phone(samples: Floats, random: Generator) -> Floats:
    """Every class gets every room and line, so that a telephone's bandwidth cannot stand for a cough."""
    if random.random() < 0.25:
        echo = random.standard_normal(RATE_HZ // 2) * np.exp(-_SECONDS[: RATE_HZ // 2] / random.uniform(0.02, 0.1))
        echo[0] = np.linalg.norm(echo) * random.uniform(1, 4)
        samples = signal.fftconvolve(samples, echo / np.linalg.norm(echo))[:_SAMPLES]
    if random.random() < 0.5:
        samples = _coloured(samples, random.uniform(-0.4, 0.4))
    if random.random() < 0.4:
        samples = samples + _coloured(
            random.standard_normal(_SAMPLES).astype(np.float32), random.uniform(-1, 0)
        ) * _gain(-60, -32, random)
    if random.random() < 0.15:
        samples = np.clip(samples * _gain(0, 10, random), -1, 1)
    if random.random() < 0.35:
        band_hz = (random.uniform(50, 350), random.uniform(3300, 3900))
        samples = signal.sosfilt(signal.ellip(8, 1, 80, band_hz, "bandpass", fs=RATE_HZ, output="sos"), samples)
    return samples


def _coloured(samples: Floats, tilt: float) -> Floats:
    """With each frequency's amplitude times its power `tilt`, and the same peak."""
    tilted = np.fft.irfft(np.fft.rfft(samples) * (np.fft.rfftfreq(len(samples), 1 / RATE_HZ) + 100) ** tilt)
    return np.asarray(tilted * (np.abs(samples).max() / max(np.abs(tilted).max(), 1e-12)), np.float32)


def _gain(low_db: float, high_db: float, random: Generator) -> np.float32:
    return np.float32(10 ** (random.uniform(low_db, high_db) / 20))
