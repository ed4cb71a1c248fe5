"""Bytes to typed inputs. Formats are recognised by content, never by name."""

from hilum.readers.formats import Content, read
from hilum.readers.inputs import Input, find_inputs
from hilum.readers.radiograph import Radiograph
from hilum.readers.sources import Source, walk
from hilum.readers.volume import CTVolume

__all__ = ["CTVolume", "Content", "Input", "Radiograph", "Source", "find_inputs", "read", "walk"]
