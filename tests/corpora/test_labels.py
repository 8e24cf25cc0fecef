from pathlib import Path

import pytest

from corpora import match_labels, read_labels
from degradations import InputError


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a.txt", 'a.png\t发票金额, "合计"\nb.png\t007\n', "utf-8"),
        ("a.txt", 'File\tLabel\r\na.png\t发票金额,\u00a0"合计"\r\n\r\nb.png \t007\0\t\r\n', "utf-16"),
        ("a.tsv", '"a.png"\t"发票金额, ""合计"""\n"b.png"\t"007"', "utf-8-sig"),
        ("a.csv", 'a.png,"发票金额, ""合计"""\nb.png,007\n', "gb18030"),
        ("a.csv", 'Export\n\ntext;id;filename\n"发票金额, ""合计""";1;a.png\n007;2;b.png\n', "utf-8"),
    ],
)
def test_read_labels_accepts_any_encoding_and_layout(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert read_labels(tmp_path / name) == {"a.png": '发票金额, "合计"', "b.png": "007"}


@pytest.mark.parametrize(
    ("content", "message"), [("a x", "line 1"), ("a\tx\na\ty", "line 2"), ("", "no labels")]
)
def test_read_labels_reports_the_invalid_line(tmp_path, content, message):
    (tmp_path / "a.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "a.txt")


def test_match_labels_matches_by_path_file_name_or_stem():
    images = [Path(name) for name in ("x/a.png", "y/a.png", "b.png", "b.jpg", "c.png", "d.png")]
    matched = match_labels({"y\\a.png": "1", "b.jpg": "2", "c": "3"}, images)
    assert matched == {images[1]: "1", images[3]: "2", images[4]: "3"}
    for name in ("a.png", "b", "c.1"):
        with pytest.raises(InputError, match="fits"):
            match_labels({name: "1"}, images)


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="labels.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(tmp_path / name, **options)

    return read_content


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ('a.png\tplain\r\nb.png\t"9"" nail"\r\n', ["plain", '9" nail']),
        ('a.png\tplain\r\nb.png\t"2,500"\r\n', ["plain", "2,500"]),
        ('a.png\t"Stop"\r\nb.png\t"Go, now"\r\n', ['"Stop"', '"Go, now"']),
        ('a.png\t9" nail\nb.png\t"Go, now"\n', ['9" nail', '"Go, now"']),
        ('a.png\tplain\nb.png\t"""Go, now"""\n', ["plain", '"Go, now"']),
        ("a.png;2,50\nb.png;3,10\n", ["2,50", "3,10"]),
        ("a.png,x;y\nb.png,z;w\n", ["x;y", "z;w"]),
        ('a.png, "Exit" \nb.png, "a, b"\n', ["Exit", "a, b"]),
        ("图片,编号,文本\na.png,1,发票\nb.png,2,合计\n", ["发票", "合计"]),
        ("one\ta.png\ntwo\tb.png\n", ["one", "two"]),
        ("Bild;Beschriftung\na.png;eins\nb.png;zwei\n", ["eins", "zwei"]),
    ],
)
def test_read_labels_distinguishes_quotes_delimiters_and_headers_from_labels(read_content, content, labels):
    assert read_content(content) == dict(zip(["a.png", "b.png"], labels, strict=True))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,label,text\na.png,0,one\n", "`label` or `text`"),
        ('a.png\t[{"transcription": "x", "points": []}]\n', "contains JSON"),
        ('{"file_name": "a.png", "text": "x"}\n', "contains JSON"),
        ('a.png,x\nb.png,"5 inch\nc.png,z\n', "line 2: a quote is not closed"),
        ('a.png,"5 inch\nb.png,6 inch"\n', "line 1: .* spans several lines"),
        ('a.png\tx\nb.png\t"Go, now"\n', "line 2: are the quotes"),
        ("a.png\t0\tone\n", "need a header"),
    ],
)
def test_read_labels_rejects_ambiguous_files(read_content, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content)


def test_read_labels_detects_the_encoding_from_one_non_ascii_label(read_content, caplog):
    labels = {f"{index}.png": f"No. {index}" for index in range(3000)} | {"z.png": "发票金额合计"}
    assert (
        read_content("".join(f"{name}\t{label}\n" for name, label in labels.items()).encode("gbk")) == labels
    )
    assert "read as gb18030" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a.png\t\nb.png\t\n", "all labels are empty"),
        ("a\t \r\nb\t\u200b\r\n", "all labels are empty"),
        ('a.png,""\nb.png,\n', "all labels are empty"),
        ("a.png\nb.png\n", "all labels are empty"),
        ("file,text\na,\nb\n", "all labels are empty"),
        ("a.png\tx\nb.png\t\n", "line 2: the label of b.png is empty"),
        ("text,file\nx,a.png\n,b.png\n", "line 3: the label of b.png is empty"),
    ],
)
def test_read_labels_reports_empty_labels_as_the_cause(read_content, content, message):
    with pytest.raises(InputError, match=rf"labels\.txt.*{message}"):
        read_content(content)
