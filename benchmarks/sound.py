"""The 26 features beside librosa's, and recordings screened a second. Needs the `benchmark` extra and an idle machine.

python benchmarks/sound.py
"""

import subprocess
from functools import partial

import librosa
import numpy as np
from machine import DATA, HILUM, processor, seconds

import hilum
from hilum.readers import Input
from hilum.sound.features import RATE_HZ, cough_features

ROUNDS = 31


def main() -> None:
    print(f"{processor()}. The median of {ROUNDS} rounds.\n")
    print("| Seconds of sound | Hilum, ms | librosa, ms | Ratio | Largest difference |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    clips = sorted((DATA / "sound/cough/coswara").iterdir())
    sound = np.concatenate([Input.at(path).read().at(RATE_HZ) for path in clips[:10]])
    for length_s in (2, 6, 30):
        samples = sound[: length_s * RATE_HZ]
        apart = np.abs(cough_features(samples) - by_librosa(samples)) / np.maximum(np.abs(by_librosa(samples)), 1)
        ours, theirs = (1000 * seconds(partial(each, samples), ROUNDS) for each in (cough_features, by_librosa))
        print(f"| {length_s} | {ours:.1f} | {theirs:.0f} | {theirs / ours:.1f} | {apart.max():.0e} |")
    one, every = seconds(partial(hilum.screen, clips[0]), ROUNDS), seconds(partial(hilum.screen, clips), 1)
    cold = seconds(partial(subprocess.run, [HILUM, "screen", clips[0]], capture_output=True, check=True), 5)
    print(
        f"\nOne cough: {1000 * one:.0f} ms, or {cold:.2f} s in a new process. Many: {len(clips) / every:.0f} a second."
    )


def by_librosa(samples: np.ndarray) -> np.ndarray:
    feature = librosa.feature
    spectral = (feature.spectral_centroid, feature.spectral_bandwidth, feature.spectral_rolloff)
    means = [
        each(y=samples).mean() for each in (feature.chroma_stft, feature.rms, *spectral, feature.zero_crossing_rate)
    ]
    return np.array([*means, *feature.mfcc(y=samples).mean(axis=1)])


if __name__ == "__main__":
    main()
