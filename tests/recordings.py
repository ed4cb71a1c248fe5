"""Recordings that tests make."""

import av
import numpy as np

from hilum.readers import Input

RATE_HZ = 48000
CODECS = {"wav": "pcm_s16le", "flac": "flac", "mp3": "libmp3lame", "ogg": "libopus", "webm": "libopus", "m4a": "aac"}


def samples_of(path):
    return Input.at(path).read().at(RATE_HZ)


def recorded(path, samples, rate_hz=RATE_HZ):
    frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.float32)[None], "flt", "mono")
    frame.sample_rate = rate_hz
    with av.open(str(path), "w") as file:
        stream = file.add_stream(CODECS[path.suffix[1:]], rate_hz, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path
