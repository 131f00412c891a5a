import pytest

from ripper.cluster.plugin_bundle import pack_plugins, unpack_plugins
from ripper.errors import RunError


def test_what_a_plugin_can_import_or_read_is_shipped_and_nothing_else(tmp_path):
    shipped = ["plugins/shop/__init__.py", "plugins/shop/data/a.csv", "common.py", "lib/__init__.py"]
    kept = [
        "state.json",
        "plugins/.env",
        "plugins/__pycache__/a.pyc",
        "plugins/out/records.jsonl",
        "notes/a.py",
    ]
    unpack_plugins({name: name.encode() for name in (*shipped, *kept)}, tmp_path)
    (tmp_path / "plugins" / "shop" / "loop").symlink_to(tmp_path / "plugins")

    files = pack_plugins(tmp_path, tmp_path / "plugins" / "out")

    assert files == {name: name.encode() for name in shipped}


def test_a_folder_with_no_init_file_is_shipped_if_the_code_imports_from_it(tmp_path):
    shipped = {
        "plugins/shop.py": b"import json\ndef parse():\n    from lib.words import stem",
        "plugins/broken.py": b"def (",
        "lib/words.py": b"import deeper.still",
        "lib/stems.txt": b"",
        "deeper/still.py": b"import lib",
    }
    unpack_plugins({**shipped, "json/saved.json": b"{}", "notes/a.py": b""}, tmp_path)

    assert pack_plugins(tmp_path, tmp_path / "output") == shipped


def test_plugins_that_are_too_large_to_ship_name_their_largest_file(tmp_path):
    (tmp_path / "plugins").mkdir()
    with (tmp_path / "plugins" / "model.bin").open("wb") as file:
        file.truncate(65 << 20)

    with pytest.raises(RunError, match=r"model\.bin"):
        pack_plugins(tmp_path, tmp_path / "output")
