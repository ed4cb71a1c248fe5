"""The functions behind `hilum.screen`, `hilum.train` and `hilum.evaluate`, which the command line calls too."""

from os import PathLike
from typing import TypeAlias

StrPath: TypeAlias = str | PathLike[str]
