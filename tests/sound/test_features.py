from pathlib import Path

import librosa
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilum.readers import Input
from hilum.sound.features import RATE_HZ, breath_features, cough_features


def by_librosa(samples):
    feature = librosa.feature
    spectral = (feature.spectral_centroid, feature.spectral_bandwidth, feature.spectral_rolloff)
    means = [
        each(y=samples).mean() for each in (feature.chroma_stft, feature.rms, *spectral, feature.zero_crossing_rate)
    ]
    return pytest.approx([*means, *feature.mfcc(y=samples).mean(axis=1)], rel=1e-3, abs=1e-3)


def test_real_clips_match_librosa(clips):
    for row in clips[::60]:
        samples = Input.at(Path(row["path"])).read().at(RATE_HZ)
        assert cough_features(samples) == by_librosa(samples)


def test_a_file_matches_librosa_from_its_bytes_on(data):
    for name in ("cough_48k_mono.wav", "made_cough_44k_stereo.wav"):
        path = data / "sound/originals" / name
        assert cough_features(Input.at(path).read().at(RATE_HZ)) == by_librosa(librosa.load(path)[0])


@settings(max_examples=15)
@given(st.integers(2048, 30000), st.floats(100, 3000), st.floats(0, 0.9))
def test_any_length_with_a_tone_and_a_silence_matches_librosa(length, hertz, silent):
    noise = np.random.default_rng(length).normal(0, 0.02, length)
    samples = (0.3 * np.sin(2 * np.pi * hertz * np.arange(length) / RATE_HZ) + noise).astype(np.float32)
    samples[: int(silent * length)] = 0
    assert cough_features(samples) == by_librosa(samples)


def test_the_breath_papers_mfccs_match_librosa(data):
    samples = Input.at(data / "sound/originals/breath_deep.wav").read().at(RATE_HZ)
    emphasised = librosa.effects.preemphasis(samples, coef=0.97, zi=0)
    expected = librosa.feature.mfcc(
        y=emphasised, n_fft=1024, win_length=552, hop_length=220, window=np.hamming(552), n_mels=40
    )
    assert breath_features(samples) == pytest.approx(expected.mean(axis=1), rel=1e-3, abs=1e-2)
