"""Keeping the image data of an unsaved PDF on disk, so that memory does not grow with its page count."""

import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pikepdf

MAX_RESIDENT_BYTES = 32_000_000  # about 100 restored pages; a shorter document needs no temporary files


class StreamSpool:
    """Moves stream data of `pdf` to temporary files, from which qpdf reads it when `pdf` is saved."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf = pdf
        self._byte_count = 0
        self._directory: TemporaryDirectory[str] | None = None

    def add_stream(self, stream: pikepdf.Object) -> None:
        """Offload `stream` once `MAX_RESIDENT_BYTES` have been added. Its content does not change.

        Raises:
            OSError: If the temporary directory is full.
        """
        data = stream.read_raw_bytes()
        self._byte_count += len(data)
        if self._byte_count <= MAX_RESIDENT_BYTES:
            return
        self._directory = self._directory or TemporaryDirectory(prefix="marconet-")
        object_id = "{} {}".format(*stream.objgen)
        path = Path(self._directory.name, object_id)
        try:
            path.write_bytes(data)
        except OSError as error:  # a failed write has no file name
            raise OSError(error.errno, error.strerror, str(path)) from error
        # qpdf's JSON format is pikepdf's only interface to file-backed streams. It resets the dictionary.
        entries = dict(stream.items())
        update = {f"obj:{object_id} R": {"stream": {"dict": {}, "datafile": str(path)}}}
        self._pdf.update_from_qpdf_json(
            io.BytesIO(json.dumps({"qpdf": [{"jsonversion": 2}, update]}).encode())
        )
        entries.pop("/Length", None)
        for key, value in entries.items():
            stream[key] = value

    def close(self) -> None:
        """Delete the temporary files. `pdf` cannot be saved afterward."""
        if self._directory:
            self._directory.cleanup()
