from degradations.common.filesystem import hash_file, list_files


def test_list_files_sorts_follows_links_and_skips_hidden_names_and_cycles(tmp_path):
    for name in ("root/a/b.txt", "root/a.txt", "root/._a.txt", "root/.git/config", "outside/c.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    root = tmp_path / "root"
    (root / "link").symlink_to(tmp_path / "outside")
    (root / "a" / "cycle").symlink_to(root)
    (root / "self").symlink_to(root / "self")
    names = [path.relative_to(root).as_posix() for path in list_files(root)]
    assert names == ["a.txt", "a/b.txt", "link/c.txt", "self"]


def test_hash_file_gives_the_sha256_test_vector(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    assert hash_file(tmp_path / "a") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
