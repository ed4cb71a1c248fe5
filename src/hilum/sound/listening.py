"""The listener: one small network that says, every 80 ms, what kind of sound it hears."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hilum.bundles.runtime import Floats, Graph
from hilum.sound.spectra import decibels, frames, hann, magnitudes, mel_filters

LISTENER_FILE = "listener.onnx"
RATE_HZ = 16000
MELS = 80
STEP_FRAMES, CHUNK_STEPS = 8, 50
_SIZE, _HOP = 400, 160
STEP_SAMPLES = STEP_FRAMES * _HOP
STEP_S = STEP_SAMPLES / RATE_HZ
PEAK = 0.5
_CHUNKS_AT_ONCE = 8


class Sound(IntEnum):
    QUIET = 0
    COUGH = 1
    BREATH = 2
    VOICE = 3
    OTHER = 4


@dataclass(frozen=True, eq=False)
class Heard:
    """Each array has a row for each step."""

    levels_db: Floats
    """By step, frame within it, and mel band; of the recording brought to a common peak."""
    sounds: Floats
    """The probability of each `Sound`."""
    features: Floats


def listen(listener: Graph, samples: Floats) -> Heard:
    """`samples` are at `RATE_HZ`, and not all zero."""
    steps = -(-len(samples) // STEP_SAMPLES)
    levels_db = mel_levels(samples * (PEAK / np.abs(samples).max()))
    chunks = as_chunks(levels_db)
    outputs = [
        listener.run(chunks[start : start + _CHUNKS_AT_ONCE]) for start in range(0, len(chunks), _CHUNKS_AT_ONCE)
    ]
    sounds, features = (
        np.concatenate([chunk for each in outputs for chunk in each[name]])[:steps] for name in ("sounds", "features")
    )
    return Heard(levels_db.reshape(-1, STEP_FRAMES, MELS)[:steps], sounds, features)


def mel_levels(samples: Floats) -> Floats:
    """A row for each 10 ms, padded with silence to whole chunks."""
    padded = np.pad(samples, (0, -len(samples) % (CHUNK_STEPS * STEP_SAMPLES)))
    magnitude = magnitudes(frames(padded, _SIZE, _HOP)[:-1], hann(_SIZE))
    return decibels(np.square(magnitude) @ mel_filters(RATE_HZ, _SIZE, MELS))


def as_chunks(levels_db: Floats) -> Floats:
    """The network's input, on the scale that its pretrained encoder expects."""
    return np.ascontiguousarray((levels_db / 40 + 1).reshape(-1, CHUNK_STEPS * STEP_FRAMES, MELS).transpose(0, 2, 1))


def step_levels_db(samples: Floats) -> Floats:
    """The loudness of each step, below full scale."""
    steps = np.pad(samples, (0, -len(samples) % STEP_SAMPLES)).reshape(-1, STEP_SAMPLES)
    return decibels(steps.var(axis=1), 120)
