import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zipfile

import pyarrow.parquet
import pytest
from compression import zstd

from corpora import CharacterFilter, CorpusError, CorpusSettings, get_default_alphabet, read_alphabet
from corpora.cleaning import extract_runs
from corpora.formats.reservoir import read_reservoir_sample

LINES = ["今天天气很好，我们去公园散步。", 'He said "yes", twice', "机器学习需要大量数据"]
RECORDS = [{"id": f"Q{n}", "url": f"https://example.com/{n}", "text": line} for n, line in enumerate(LINES)]
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def format_table(delimiter, records=RECORDS, **options):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]), delimiter=delimiter, **options)
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue()


def encode_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def encode_parquet(records):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file)
    return file.getvalue()


def format_lines(template):
    return "".join(template.format(n=number, line=line) for number, line in enumerate(LINES, 1))


def read_runs(path, max_characters=10**7, **options):
    text = read_reservoir_sample(CorpusSettings(str(path), **options), max_characters).text
    return extract_runs(text, CharacterFilter(lambda _: True), min_length=1)[0].split("\n")


@pytest.fixture
def read_content(tmp_path):
    def read_content(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_runs(tmp_path / name, **options)

    return read_content


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_read_reservoir_sample_accepts_any_encoding_and_line_end(read_content, encoding, newline):
    assert read_content("a.txt", newline.join(LINES).encode(encoding)) == LINES
    assert read_content("a.csv", format_table(",", lineterminator=newline).encode(encoding)) == LINES


def test_read_reservoir_sample_detects_big5_and_accepts_an_explicit_encoding(read_content):
    lines = ["今天天氣很好，我們一起去公園散步。", "這本書的內容非常豐富"]
    assert read_content("a.txt", "\n".join(lines).encode("big5")) == lines
    assert read_content("a.txt", "žluťoučký".encode("cp1250"), encoding="cp1250") == ["žluťoučký"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", JSON_LINES),
        ("a.json", JSON_LINES),
        ("wiki_00", "\n" + JSON_LINES),
        ("wiki_01", "".join(f'<doc id="1" url="u" title="t">\n{line}\n</doc>\n' for line in LINES)),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode(), mtime=0)),
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.json", json.dumps(LINES)),
        ("a.json", json.dumps({"version": "v2", "data": [{"Content": LINES}]})),
        ("a.csv", format_table(",", quoting=csv.QUOTE_ALL)),
        ("a.csv", "sep=;\r\nExported today\r\n\r\n" + format_table(";") + ";;\r\n"),
        ("a.csv", format_table(",", RECORDS[:1]) + format_table(",", RECORDS[1:])),
        ("a.csv", "Text\n" + "\n".join(LINES)),
        ("a.tsv", format_table("\t")),
        ("a.tsv", format_table("\t", [{"id": 1, "text": "\n".join(LINES)}])),
        ("a.txt", format_table("\t").encode("utf-16")),
        ("a.csv.bz2", bz2.compress(format_table(",").encode("gb18030"))),
        ("a.xz", lzma.compress(JSON_LINES.encode())),
        ("a.jsonl.zst", zstd.compress(JSON_LINES.encode())),
        ("a.zst", b"".join(zstd.compress(f"{line}\n".encode()) for line in LINES)),
        ("a.json", json.dumps([record | {"score": float("nan")} for record in RECORDS])),
        (
            "a.zip",
            encode_zip(
                {"a/": "", "a/1.txt": LINES[0], "a/2.csv": format_table(",", RECORDS[1:]), "._1": "x"}
            ),
        ),
        ("a.zip", encode_zip({"a.jsonl.gz": gzip.compress(JSON_LINES.encode())})),
        ("a.parquet", encode_parquet([record | {"image": b"\xff"} for record in RECORDS])),
        ("a.txt", "id\tutterance\tscore\n" + format_lines("{n}\t{line}\t0.{n}\n")),
        ("a.txt", format_lines("{n}\t{line}\n")),
        ("a.srt", format_lines("{n}\r\n00:00:0{n},000 --> 00:00:0{n},900\r\n{{\\an8}}<i>{line}</i>\r\n\r\n")),
        (
            "a.vtt",
            "WEBVTT\n\nNOTE by me\n\n"
            + format_lines("cue\n00:0{n}.000 --> 00:09.000 line:0\n<v A>{line}\n\n"),
        ),
        (
            "a.ass",
            "[Script Info]\n" + format_lines("Dialogue: 0,0:00:0{n}.00,0:00:09.00,Main,,0,0,0,,{line}\\N\n"),
        ),
        ("a.lrc", "[ar:Me]\n" + format_lines("[00:0{n}.50]{line}\n")),
    ],
    ids=range(29),
)
def test_read_reservoir_sample_extracts_only_the_prose_of_each_format(read_content, name, content):
    assert read_content(name, content) == LINES


@pytest.mark.parametrize("field", ["body", "story"])
def test_read_reservoir_sample_detects_and_reports_the_prose_field(read_content, tmp_path, field):
    records = [{"id": 1, "title": "Rain", field: "It rained all day", "author": "A B"}]
    for name, content in ("a.csv", format_table(",", records)), ("a.json", json.dumps(records)):
        assert read_content(name, content) == ["It rained all day", "Rain"]
    (note,) = read_reservoir_sample(CorpusSettings(str(tmp_path)), 1000).notes
    assert f"a.csv and 1 more: using {field}, title; ignoring author, id" in note


@pytest.mark.parametrize(
    "text", ["Title, text\nOne, two, three\nand four, five", "\tIndented\n\tlines", "cat\tchat\ndog\tchien"]
)
def test_read_reservoir_sample_does_not_parse_plain_text_as_a_table(read_content, text):
    assert read_content("a.txt", text) == text.replace("\n\t", "\n").strip().replace("\t", "\n").split("\n")


def test_read_reservoir_sample_reports_a_detected_encoding_and_a_corrupt_archive(tmp_path):
    (tmp_path / "a.txt").write_bytes("明日の朝、駅の前で友達と会います。".encode("euc_jp"))
    (tmp_path / "b.zip").write_bytes(encode_zip({"a.txt": "x"})[:-9])
    reservoir = read_reservoir_sample(CorpusSettings(str(tmp_path)), 1000)
    assert reservoir.text == "明日の朝、駅の前で友達と会います。" and "read as euc_jp" in reservoir.notes[0]
    assert "b.zip: it is truncated or corrupt" in reservoir.errors[0]


def test_read_reservoir_sample_names_the_missing_parquet_extra(read_content, monkeypatch):
    content = encode_parquet(RECORDS)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(CorpusError, match=r"pip install .*\[parquet\]"):
        read_content("a.parquet", content)


def test_read_reservoir_sample_ignores_field_order(read_content):
    forward, backward = [{"title": "t", "text": "x"}], [{"text": "x", "title": "t"}]
    assert (
        read_content("a.json", json.dumps(forward))
        == read_content("b.json", json.dumps(backward))
        == ["x", "t"]
    )
    assert (
        read_content("a.csv", format_table(",", forward))
        == read_content("b.csv", format_table(",", backward))
        == ["x", "t"]
    )


def test_read_reservoir_sample_strips_markup_from_fields_but_not_from_plain_text(read_content):
    text = 'one<br>two<a href="x">R&amp;D</a> see https://example.com/a?b=1 if a<b and c>d'
    assert read_content("a.jsonl", json.dumps({"desc": text})) == [
        "one",
        "two",
        "R&D",
        "see",
        "if a<b and c>d",
    ]
    assert read_content("a.txt", "[1] a<br>b\n{x}") == ["[1] a<br>b", "{x}"]


def test_read_reservoir_sample_splits_at_a_bare_carriage_return(read_content):
    assert read_content("a.jsonl", '{"text": "one\rtwo"}') == ["one", "two"]
    assert read_content("a.csv", "id,text,url\n1,one\rtwo,secret\n") == ["one", "two"]


def test_read_reservoir_sample_keeps_tsv_rows_after_an_unclosed_quote(read_content):
    assert read_content("a.tsv", 'text\tid\n"one\t1\ntwo\t2\n') == ['"one', "two"]


def test_read_reservoir_sample_selects_fields_by_name_or_number(read_content):
    assert read_content("a.jsonl", JSON_LINES, fields=("ID",)) == ["Q0", "Q1", "Q2"]
    assert read_content("a.csv", "1,one\n2,two\n", fields=("2",)) == ["one", "two"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"id": 1, "q": "a b", "r": "c d"}', "Its fields: id, q, r. Select one with --field"),
        ("a.csv", "id,code\n1,x\n", "Its fields: code, id"),
        ("a.csv", "pear\nplum\ntext\nfig\n", "by column number if there is no header"),
        ("a.csv", 'id,text\n1,a\n2,"5 inch\n3,c\n', "line 3: a quote is not closed"),
        ("a.txt", "pear\t12\nplum\t7\n", "Its fields: 1, 2"),
        ("a.bz2", bz2.compress(JSON_LINES.encode())[:-9], "truncated or corrupt"),
        ("a.xz", lzma.compress(JSON_LINES.encode())[:40] + bytes(99), "truncated or corrupt"),
        ("a.gz", gzip.compress(b"", mtime=0)[:10] + b"\xff" * 99, "truncated or corrupt"),
        ("a.zst", zstd.compress(JSON_LINES.encode())[:-9], r"a\.zst: it is truncated or corrupt"),
        (
            "a.zst",
            zstd.compress(JSON_LINES.encode())[:4] + b"\xff" * 99,
            r"a\.zst: it is truncated or corrupt",
        ),
        ("a.parquet", b"PAR1", "not valid Parquet"),
        ("a.docx", encode_zip({"word/document.xml": "<w/>"}), "not a text file"),
        ("a.csv", "text,id\none, two,7\n", "line 2: expected 2 cells, got 3"),
        ("a.jsonl", JSON_LINES + '{"text": "cut', "line 4: invalid JSON"),
        ("a.json", '{"text":' * 100_000, "nested too deeply"),
        ("a.txt.gz", gzip.compress(JSON_LINES.encode())[:-9], "truncated or corrupt"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
        ("a.txt", b"plain\n" * 800_000 + "中文".encode("gbk"), "line 800001: not valid utf-8.*--encoding"),
    ],
    ids=range(18),
)
def test_read_reservoir_sample_reports_the_cause_for_invalid_files(read_content, name, content, message):
    with pytest.raises(CorpusError, match=message):
        read_content(name, content)


def test_read_reservoir_sample_skips_hidden_and_unreadable_files_in_a_directory(tmp_path):
    for name, content in {
        "AA/wiki_00": JSON_LINES,
        ".git/HEAD": "x",
        ".note": "x",
        "b.json": '{"v": 1}',
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
    assert read_runs(tmp_path) == LINES
    (error,) = read_reservoir_sample(CorpusSettings(str(tmp_path)), 1000).errors
    assert "b.json" in error


def test_read_reservoir_sample_reads_a_linked_directory_once(tmp_path):
    for name in ("corpus", "external"):
        (tmp_path / name).mkdir()
    (tmp_path / "external/a.txt").write_text("one")
    (tmp_path / "corpus/link").symlink_to(tmp_path / "external")
    (tmp_path / "corpus/loop").symlink_to(tmp_path / "corpus")
    assert read_runs(tmp_path / "corpus") == ["one"]


def test_read_reservoir_sample_streams_json_across_buffers(read_content):
    lines = [f"{n} " + "x" * 997 for n in range(3000)]
    assert read_content("a.json", json.dumps([{"text": line} for line in lines])) == lines


def test_read_reservoir_sample_samples_a_large_corpus_uniformly(read_content):
    numbers = [
        int(run)
        for run in read_content("a.txt", "".join(f"{n}\n" for n in range(400_000)), max_characters=300_000)
    ]
    assert len(numbers) < 50_000
    for quarter in range(4):
        assert 0.17 < sum(n // 100_000 == quarter for n in numbers) / len(numbers) < 0.33


@pytest.mark.parametrize("content", ["ab中é", "\ufeffa\r\nb\r\n\r\n中 \r\ne\u0301\r\na\u200b"])
def test_read_alphabet_accepts_any_layout(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content.encode())
    assert read_alphabet(tmp_path / "a.txt") == "abé中"


def test_get_default_alphabet_contains_all_of_gb2312():
    assert len(set(get_default_alphabet())) == len(get_default_alphabet())
    assert sum("\u4e00" <= c <= "\u9fff" for c in get_default_alphabet()) == 6763
