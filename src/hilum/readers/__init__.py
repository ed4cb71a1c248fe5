"""Bytes to typed inputs. Formats are recognised by content, never by name."""

from hilum.readers.content import Content
from hilum.readers.formats import read
from hilum.readers.inputs import Input, find_inputs
from hilum.readers.labs.panel import LabPanel
from hilum.readers.radiograph import Radiograph
from hilum.readers.recording import Recording
from hilum.readers.sources import Source, walk
from hilum.readers.volume import CTVolume

__all__ = [
    "CTVolume",
    "Content",
    "Input",
    "LabPanel",
    "Radiograph",
    "Recording",
    "Source",
    "find_inputs",
    "read",
    "walk",
]
