import pytest

from kerastok.formats import atomic


def test_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "tokenizer.ktok"
    atomic.write_bytes(path, b"old")
    with pytest.raises(KeyboardInterrupt), atomic.replacing(path) as temporary:
        temporary.write_bytes(b"half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_write_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    atomic.write_bytes(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


def test_error_names_the_path_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/out'"):
        atomic.write_bytes(tmp_path / "absent" / "out", b"")
    with pytest.raises(OSError, match="a folder"):
        atomic.write_bytes(tmp_path, b"")
