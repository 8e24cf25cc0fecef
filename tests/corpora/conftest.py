import pytest

from corpora import CorpusSettings


@pytest.fixture(scope="module")
def write_corpus(tmp_path_factory):
    def write(text, weight=1):
        path = tmp_path_factory.mktemp("corpus") / "a.txt"
        path.write_bytes(text.encode())
        return CorpusSettings(str(path), weight, encoding="utf-8")

    return write
