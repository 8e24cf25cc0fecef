"""Bytes become the text that was saved, or a message that names `--encoding`."""

import pytest

from degradations import InputError
from degradations.common.settings import read_yaml
from degradations.common.text import read_text

FRENCH = "Le garçon a mangé une crème brûlée à côté de l'hôtel.\n"


@pytest.fixture
def read_bytes(tmp_path):
    def read_bytes(content, encoding=None):
        (tmp_path / "a.txt").write_bytes(content)
        return read_text(tmp_path / "a.txt", encoding, 10**6, "a test")

    return read_bytes


@pytest.mark.parametrize(
    "text, encoding",
    [
        (FRENCH, "cp1252"),
        (FRENCH, "mac-roman"),
        ("Wczoraj późnym wieczorem padał śnieg, więc zostałem w domu.", "cp1250"),
        ("Сегодня утром шёл сильный дождь.", "cp1251"),
        ("Сегодня утром шёл сильный дождь.", "koi8-r"),
        ("明日の朝、駅の前で友達と会います。", "shift_jis"),
        ("오늘 아침에는 비가 많이 왔습니다.", "cp949"),
    ],
)
def test_read_text_detects_and_logs_legacy_encodings(read_bytes, caplog, text, encoding):
    assert read_bytes(text.encode(encoding)) == text
    assert "a.txt: read as" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("text", ["", "plain\r\n" * 9, FRENCH])
def test_read_text_logs_nothing_for_unicode(read_bytes, caplog, text, encoding):
    assert read_bytes(text.encode(encoding)) == text and not caplog.text


@pytest.mark.parametrize(
    "line", [FRENCH, "Der Bär läuft über die Straße.\n", "今天天气很好。\n", "Сегодня шёл дождь.\n"]
)
def test_read_text_reports_the_line_of_an_invalid_byte(read_bytes, line):
    with pytest.raises(InputError, match=r"a\.txt, line 51: not valid utf-8.*--encoding"):
        read_bytes(line.encode() * 50 + b"\xa0\n" + line.encode() * 50)


def test_read_text_rejects_a_legacy_encoding_with_too_little_evidence(read_bytes):
    with pytest.raises(InputError, match=r"line 3001: .*--encoding"):
        read_bytes(b"a.png,total amount 12\n" * 3000 + FRENCH.encode("cp1252"))


def test_read_text_uses_and_checks_a_named_encoding(read_bytes):
    assert read_bytes("žluť".encode("cp1250"), "cp1250") == "žluť"
    assert read_bytes("\ufeffé".encode(), "UTF8") == "é"
    for encoding, message in ("ascii", "line 2"), ("utf-16", "not valid utf-16"), ("hex", "Unknown encoding"):
        with pytest.raises(InputError, match=message):
            read_bytes(b"a\n\xe9", encoding)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_read_yaml_accepts_any_encoding(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("# 训练数据\r\npath: 新闻语料.txt\r\n".encode(encoding))
    assert read_yaml(tmp_path / "a.yaml") == {"path": "新闻语料.txt"}
