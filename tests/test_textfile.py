import pytest

from ripper.errors import InputError
from ripper.textfile import TextFile, encode_like, read_text

TEXT = "# Café\r\n£5 <meta charset=koi8-r>\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_unicode_file_reads_the_same_whole_and_streamed_and_is_saved_as_it_was(tmp_path, encoding):
    path = tmp_path / "a.txt"
    path.write_bytes(TEXT.encode(encoding))
    assert read_text(path) == TEXT
    assert list(TextFile.open(path).lines()) == [(1, "# Café\n"), (2, "£5 <meta charset=koi8-r>\n")]
    assert encode_like(TEXT, path.read_bytes()) == path.read_bytes()


def test_a_legacy_code_page_is_refused_and_not_guessed(tmp_path):
    (tmp_path / "a.txt").write_bytes("price\n£5".encode("cp1252"))
    with pytest.raises(InputError, match=r"a\.txt: line 2, column 1: byte 0xA3 is not UTF-8"):
        read_text(tmp_path / "a.txt")


@pytest.mark.parametrize("read", [read_text, TextFile.open])
@pytest.mark.parametrize(("name", "message"), [("url.txt", 'Did you mean "urls.txt"'), (".", "is a folder")])
def test_an_unreadable_file_is_an_input_error(tmp_path, read, name, message):
    (tmp_path / "urls.txt").touch()
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)
