"""Bytes to typed inputs. Formats are recognised by content, never by name."""

from typing import TypeAlias

from hilum.errors import Refusal
from hilum.readers.pictures import picture_format, read_picture
from hilum.readers.radiograph import Radiograph
from hilum.readers.sources import Source, walk

__all__ = ["Content", "Radiograph", "Source", "read", "walk"]

Content: TypeAlias = Radiograph

# Without its preamble a DICOM file starts with an element of group 0002 or 0008.
_BARE_DICOM_STARTS = (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00", b"\x00\x08\x00")


def read(data: bytes) -> Content:
    """Decode one file. Raises `Refusal`, and nothing else, for what cannot be decoded."""
    if not data:
        raise Refusal("empty_file", "The file is empty.", "Copy or export it again.")
    # DICOM comes first, because its preamble may be a TIFF header.
    is_dicom = data[128:132] == b"DICM" or data.startswith(_BARE_DICOM_STARTS)
    format_name = "DICOM" if is_dicom else picture_format(data)
    if format_name is None:
        raise Refusal("unsupported_format", "This is not an image in a known format.", "Send DICOM, PNG, JPEG or TIFF.")
    try:
        if not is_dicom:
            return read_picture(data, format_name)
        from hilum.readers.dicom import read_dicom

        return read_dicom(data)
    except Refusal:
        raise
    except Exception as error:
        # Decoders raise almost anything on damaged bytes, and their messages may quote patient data.
        raise Refusal(
            "damaged_file", f"This {format_name} file is damaged or cut short.", "Copy or export it again."
        ) from error
