import pytest

from kgdgl.store.atomic import replacing


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    file, link = tmp_path / "file.csv", tmp_path / "link.csv"
    file.touch(0o600)
    link.symlink_to(file)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and file.read_text() == "new" and file.stat().st_mode & 0o777 == 0o600


def test_a_failure_names_the_users_path_and_leaves_the_old_file(tmp_path):
    file = tmp_path / "file.csv"
    file.write_text("old")
    with pytest.raises(OSError, match=r"file\.csv"), replacing(file) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
