"""Tell a single picture's format by its first bytes, and decode it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from hilum.errors import Refusal
from hilum.readers.pictures import picture_format, read_picture
from hilum.readers.radiograph import Radiograph
from hilum.readers.volume import CTVolume

Content: TypeAlias = Radiograph | CTVolume

# Without its preamble a DICOM file starts with an element of group 0002 or 0008.
_BARE_DICOM_STARTS = (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00", b"\x00\x08\x00")


def read(data: bytes) -> Radiograph:
    """Raises `Refusal`, and nothing else, for what cannot be decoded."""
    if not data:
        raise Refusal("empty_file", "The file is empty.", "Copy or export it again.")
    # DICOM comes first, because its preamble may be a TIFF header.
    if starts_like_dicom(data):
        from hilum.readers.dicom import read_dicom

        with decoding("DICOM file"):
            return read_dicom(data)
    format_name = picture_format(data)
    if format_name is None:
        raise Refusal(
            "unsupported_format",
            "This is not an image in a known format.",
            "Send DICOM, PNG, JPEG, TIFF, NIfTI or NRRD.",
        )
    with decoding(f"{format_name} file"):
        return read_picture(data, format_name)


def starts_like_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM" or head.startswith(_BARE_DICOM_STARTS)


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Decoders raise almost anything on damaged bytes, and their messages may quote patient data."""
    try:
        yield
    except Refusal:
        raise
    except MemoryError as error:
        raise Refusal("too_large", f"This {what} does not fit the memory.", "Send thicker slices.") from error
    except Exception as error:
        raise Refusal("damaged_file", f"This {what} is damaged or cut short.", "Copy or export it again.") from error
