import pytest

from ripper.errors import InputError
from ripper.jsonfile import MAX_NESTING, parse_json, read_json
from ripper.textfile import MAX_BYTES


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_any_unicode_encoding_loads_the_same(tmp_path, encoding, mark):
    (tmp_path / "a.json").write_bytes(f'{mark}{{\r\n"a": "é😀"\r\n}}\r\n'.encode(encoding))
    assert read_json(tmp_path / "a.json") == {"a": "é😀"}


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ('{"a":\r\n[1 2]}', (2, 4), "expecting ',' delimiter"),
        ('{"a":\r[1 2]}', (2, 4), "expecting ',' delimiter"),
        ('{\n  // why\n  "a": 1}', (2, 3), "expecting property name"),
        ("{'a': 1}", (1, 2), "enclosed in double quotes"),
        ('{"a": “b”}', (1, 7), "expecting value"),
        ('{"a": {"a": "a"},\n "\\u0061": 2}', (2, 2), "appears twice"),
        ('{"NaN": NaN}', (1, 9), "NaN is not a number"),
        ("[1, -Infinity]", (1, 5), "not a number"),
        ("[1e999]", (1, 2), "not a number"),
        ('{"a": "\\d+"}', (1, 8), "invalid \\escape"),
        ('{"a": "b', (1, 7), "unterminated string starting here"),
        ("{}}", (1, 3), "extra data"),
        ("", (1, 1), "the text ends"),
        ("```json\n{}\n```", (1, 1), "found '`'"),
        ('{"a":\xa01}', (1, 6), "found '\\xa0'"),
        ('{"a":\n"é"}'.encode("cp1252"), (2, 2), "0xE9 is not UTF-8"),
        pytest.param("[" * 100_000, (1, MAX_NESTING + 1), "levels deep", id="endless nesting"),
        pytest.param("[" * 101 + "]" * 101, (1, MAX_NESTING + 1), "levels deep", id="just too deep"),
    ],
)
def test_what_is_not_json_gets_line_column_and_cause(text, place, cause):
    with pytest.raises(InputError) as caught:
        parse_json(text, "a.json")
    [fault] = caught.value.faults
    assert (fault.file, fault.place) == ("a.json", "line {}, column {}".format(*place))
    assert cause in fault.cause


def test_a_trailing_comma_is_refused_on_its_line_with_a_cure_that_names_it():
    with pytest.raises(InputError, match=r"(?s)line 2, column \d+: not valid JSON.*trailing comma"):
        parse_json('{\n"a": 1,}')


def test_the_limits_are_as_stated(tmp_path):
    assert parse_json("[" * MAX_NESTING + "1" + "]" * MAX_NESTING)
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 32 MiB"):
        read_json(tmp_path / "a.json")
