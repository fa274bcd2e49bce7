"""Builds zip files from contents that are in memory."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from rlcourse.storage.files import replacing


def zip_bytes(files: Mapping[str, str | bytes]) -> bytes:
    """Pack the files, given by name, into a zip. Text that starts with #! is made executable."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            mode = 0o100755 if content[:2] == "#!" else 0o100644
            archive.getinfo(name).external_attr = mode << 16
    return buffer.getvalue()


def write_zip(path: Path, files: Mapping[str, str | bytes]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(zip_bytes(files))
