import hashlib
import json

import pytest

from degradations import InputError
from train.documents.review import read_corrections

CORNERS = [[1.5, 2], [90, 2], [90, 20], [1.5, 20]]


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "scan.pdf"
    path.write_bytes(b"scan")
    return path


@pytest.fixture
def write_corrections(tmp_path):
    def write_file(*entries, name="scan.json", encoding="utf-8", newline="\n", **fields):
        content = {
            "marconet_corrections": 1,
            "document": "scan.pdf",
            "sha256": hashlib.sha256(b"scan").hexdigest(),
            "lines": [{"page": 2, "text": "Café 42", "corners": CORNERS} | entry for entry in entries],
        }
        text = json.dumps(content | fields, ensure_ascii=False, indent=2)
        (tmp_path / name).write_text(text, encoding=encoding, newline=newline)
        return tmp_path / name

    return write_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["Café 42", " Cafe\u0301\u00a0\t42\n"])
def test_read_corrections_accepts_files_as_editors_save_them(source, write_corrections, encoding, text):
    path = write_corrections({"text": text}, encoding=encoding, newline="\r\n")
    ((page_index, (correction,)),) = read_corrections([path], [source])[source].items()
    assert (page_index, correction.text, correction.corners.tolist()) == (1, "Café 42", CORNERS)


def test_read_corrections_matches_documents_by_content(source, write_corrections, tmp_path):
    renamed = source.rename(tmp_path / "renamed.pdf")
    source.write_bytes(b"another scan")
    path = write_corrections({}, {})
    corrections = read_corrections([path, path], [source, renamed])
    assert list(corrections) == [renamed]
    assert len(corrections[renamed][1]) == 1


def test_read_corrections_rejects_a_stale_file_and_one_for_another_document(source, write_corrections):
    source.write_bytes(b"scanned again")
    with pytest.raises(InputError, match="other content than"):
        read_corrections([write_corrections({})], [source])
    with pytest.raises(InputError, match=r"other\.pdf, which is not among the inputs"):
        read_corrections([write_corrections({}, document="other.pdf")], [source])


def test_read_corrections_rejects_two_files_for_one_document(source, write_corrections):
    paths = [write_corrections({}), write_corrections({"text": "x"}, name="scan (1).json")]
    with pytest.raises(InputError, match="both correct"):
        read_corrections(paths, [source])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"page": 0}, r"lines\[1\].page"),
        ({"text": 42.5}, r"lines\[1\].text"),
        ({"txet": "a"}, "unknown field `txet`"),
        ({"corners": CORNERS[:3]}, r"lines\[1\].corners"),
        ({"corners": [["nan", 0]] * 4}, "expected finite"),
        ({"text": "a\x00"}, r"U\+0000"),
        ({"text": "other"}, "both 'Café 42' and 'other'"),
    ],
)
def test_read_corrections_locates_an_invalid_entry(source, write_corrections, entry, message):
    with pytest.raises(InputError, match=message):
        read_corrections([write_corrections({}, entry)], [source])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<!doctype html>", "not a valid corrections file"),
        ('{"marconet_corrections": 1, "docu', "not a valid corrections file"),
        ('{\n"document": "a.pdf",\n"sha256": "" "lines": []}', r"malformed.*\(line 3\)"),
        ('{"marconet_corrections": 2}', "version 2, expected 1"),
    ],
)
def test_read_corrections_rejects_other_files(source, tmp_path, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(InputError, match=message):
        read_corrections([tmp_path / "file"], [source])
