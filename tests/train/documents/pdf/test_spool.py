import tempfile

import numpy as np
import pikepdf
import psutil
import pytest
from PIL import Image

from train.documents import restore_document
from train.documents.pdf import spool


@pytest.fixture
def spool_directory(tmp_path, monkeypatch):
    directory = tmp_path / "tempé"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


def test_stream_spool_bounds_memory(spool_directory, monkeypatch):
    monkeypatch.setattr(spool, "MAX_RESIDENT_BYTES", 0)
    data = np.random.default_rng(0).bytes(2_000_000)
    with pikepdf.new() as pdf:
        stream_spool = spool.StreamSpool(pdf)
        initial_bytes = psutil.Process().memory_info().rss
        for _ in range(50):
            stream_spool.add_stream(stream := pdf.make_stream(data, Width=7))
        assert psutil.Process().memory_info().rss - initial_bytes < 15 * len(data)
        assert (stream.read_raw_bytes(), stream.Width) == (data, 7)
        stream_spool.close()


@pytest.mark.parametrize("source_kind", ["image", "pdf", "encrypted pdf"])
def test_restore_document_writes_the_same_pages_when_it_spools(
    restorer, builder, poppler, scan, spool_directory, source_kind, tmp_path, monkeypatch
):
    if source_kind == "image":
        scan.save(source := tmp_path / "scan.tif", save_all=True, append_images=[scan], dpi=(75, 75))
    else:
        alpha = builder.embed_image(Image.new("L", (8, 8), 90))
        shared_logo = builder.embed_image(Image.new("RGB", (8, 8), "red"), SMask=alpha)
        for _ in range(2):
            builder.add_page(builder.paint_image(scan) + builder.paint_image(shared_logo, (165, 2, 8, 8)))
        encryption = source_kind == "encrypted pdf" and pikepdf.Encryption(owner="owner", user="")
        source = builder.save(tmp_path / "scan.pdf", encryption=encryption)
    restore_document(restorer, source, tmp_path / "expected.pdf")
    monkeypatch.setattr(spool, "MAX_RESIDENT_BYTES", 0)
    file_counts = []

    def count_files(*_):
        file_counts.append(len(list(spool_directory.glob("*/*"))))

    restore_document(restorer, source, tmp_path / "actual.pdf", progress=count_files)

    count_files()
    assert file_counts == [0, 1 if source_kind == "image" else 3, 0]
    with pikepdf.open(tmp_path / "actual.pdf") as pdf:
        assert pdf.check_pdf_syntax() == []
    for page_index in range(2):
        actual, expected = (
            poppler.render(tmp_path / f"{name}.pdf", page_index) for name in ("actual", "expected")
        )
        np.testing.assert_array_equal(actual, expected)
