import pickle

import pytest

from ripper.errors import InputError
from ripper.project.lists import input_list as lists
from ripper.project.lists.input_list import item_list, list_faults, url_list
from ripper.settings.model import Settings

A, B = "https://a.example/café", "https://a.example/map?at=1,2;3"
ROWS = [{"name": "Pot, big", "price": "1,5"}, {"name": "Café", "price": ""}]


@pytest.fixture
def saved(tmp_path):
    def saved(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("u.txt", f"\n  {A}\xa0\r\n# note\n\n\u200b{B}\n{A}"),
        ("u.txt", f"{A}\r{B}\r\x1a".encode("utf-16")),
        ("u.txt", f'\ufeffURLs\n{A}\n\ufeff"{B}"\n'),
        ("u.txt", f"Name\tUrl\r\nx\t{A}\r\ny\t{B}\r\n".encode("utf-16")),
        ("u.txt", f'{{"url": "{A}"}}\n{{"url": "{B}"}}\n'),
        ("u.csv", f"url\n{A}\n{B}\n"),
        ("u.csv", f'Pages, March 2026\n\nURL\n{A}\n"{B}"\n'),
        ("u.csv", f'{A}\n"{B}"\n'),
        ("u.csv", f"{A}\n{B}\n"),
        ("u.csv", f'{A},,\n"{B}",,\n'),
        ("u.csv", f'name, URL \nx, {A}\n,\nname,URL\n"two\nlines", "{B}" \nTotal,\n'),
        ("u.csv", f'sep=;\nMy pages;;\n;;\n"Url";n;\n{A};1,5;\n"{B}";2;\n'),
        ("u.csv", "name,url\nCafé,".encode("cp1252") + f'{A}\nx,"{B}"'.encode()),
        ("u.tsv", f"# url\tn\n{A}\t1\n{B}\n"),
        ("u.jsonl", f'\ufeff{{"URL": " {A} ", "n": 1}}\r\n\r\n"{B}"\n"{A}"'),
        ("u.json", f'[\n  "{A}",\n  {{"url": "{B}"}}\n]'),
    ],
)
def test_urls_are_read_as_people_save_them(saved, name, content):
    assert list(url_list(Settings(urls_file=saved(name, content)))) == [A, B]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("i.txt", " Smith, John \n\n#1 hit\nSmith, John\n", ["Smith, John", "#1 hit"]),
        ("i.txt", "name\tprice\nPot, big\t1,5\nCafé\t\n", ROWS),
        ("i.csv", 'name,price\n"Pot, big","1,5"\n\nCafé\nCafé,\n', ROWS),
        ("i.csv", "Stock\nMarch\nNorth\n\nname;price;\nPot, big;1,5;\nCafé;;\n", ROWS),
        ("i.csv", "By,me\n\na,b,c\n1,2,3\n", [{"a": "1", "b": "2", "c": "3"}]),
        ("i.csv", "Page,,Stock\nURL,a,b\nx,1,2\n", [{"url": "x", "a": "1", "b": "2"}]),
        ("i.csv", "field,type\nurl,text\n", [{"field": "url", "type": "text"}]),
        ("i.csv", ",a\n0,x\n1,y\n", [{"column1": "0", "a": "x"}, {"column1": "1", "a": "y"}]),
        ("i.csv", "name\nA\nSmith, John\nB\n", [{"name": "A"}, {"name": "Smith, John"}, {"name": "B"}]),
        ("i.csv", f"URL\n{B}\n{B}4\n", [{"url": B}, {"url": B + "4"}]),
        ("i.csv", "name,price\n", []),
        ("i.jsonl", '{"a": 1, "b": 2}\n{"b": 2, "a": 1}\n1\n"1"\n[0]\n', [{"a": 1, "b": 2}, 1, "1", [0]]),
        ("i.jsonl", "[1, 2]\n", [[1, 2]]),
        ("i.json", "[1, 2]\n", [1, 2]),
        ("i.txt", "", []),
    ],
)
def test_items_are_lines_rows_or_values(saved, name, content, expected):
    items = item_list(Settings(items_file=saved(name, content)))
    assert (bool(items), items.known_length(), list(items)) == (bool(expected), len(expected), expected)


@pytest.mark.parametrize(
    ("key", "name", "content", "message"),
    [
        ("urls", "u.xlsx", b"PK\x03\x04", "spreadsheet"),
        ("urls", "u.txt", "{\\rtf1", "rich text"),
        ("urls", "u.txt", f"{B}\n{A}\n".encode("cp1252"), "line 2: byte 0xE9 is not UTF-8"),
        ("urls", "u.txt", f"{A} {B}\n", "line 1: .* is more than a URL"),
        ("urls", "u.csv", f"name,page\nx,{A}\n", 'no column is named "url": there are "name" and "page"'),
        ("urls", "u.csv", f"url,URL\n{A},{A}\n", "more than one column"),
        ("urls", "u.csv", f"{A},x\n{A},y\n", "no header says"),
        ("urls", "u.csv", f"url,n\n{B},1\n", "line 2: this row has 3 cells"),
        ("urls", "u.csv", f'url,n\n{A},"x\n{A}2,y\n', "line 2: a quote is opened"),
        ("urls", "u.jsonl", '{"page": "x"}\n', 'line 1: this object needs one key named "url"'),
        ("urls", "u.jsonl", '"x",\n"y"\n', "no commas between"),
        ("items", "i.csv", "a,a\n1,2\n", '2 columns are named "a"'),
        ("items", "i.csv", "a,b;c\n1,2;3\n", "semicolons or commas"),
        ("items", "i.csv", "Top,,Other\na,b,c\n1,2,3\n", "column 2 holds values but has no name"),
        ("items", "i.csv", f"{A}\n{A}2\n", "should be the header"),
        ("items", "i.csv", "My names\n\nname\nx\n", "could be a title"),
    ],
)
def test_what_is_ambiguous_is_refused_at_once_with_its_cause(saved, key, name, content, message):
    settings = Settings(**{f"{key}_file": saved(name, content)})
    with pytest.raises(InputError, match=message) as caught:
        (url_list if key == "urls" else item_list)(settings)
    assert caught.value.faults[0].file.endswith(name)
    assert list_faults(settings)[0] == caught.value.faults[0]


def test_a_long_file_is_streamed_and_its_late_faults_name_their_lines(saved):
    settings = Settings(items_file=saved("i.jsonl", "".join(f"{n:4}\n" for n in range(2000)) + "{\n1\n}\n"))
    items = item_list(settings)
    assert (next(iter(items)), items[1500], items[:2]) == (0, 1500, [0, 1])
    assert 1900 < items.known_length() < 2100
    with pytest.raises(InputError, match="line 2001"):
        list(items)
    assert [fault.place for fault in list_faults(settings)] == ["line 2001", "line 2003"]


def test_repeats_are_dropped_also_once_the_seen_set_is_on_disk(saved, monkeypatch):
    monkeypatch.setattr(lists, "_SEEN_IN_MEMORY", 3)
    urls = url_list(Settings(urls=("b", "a", "b"), urls_file=saved("u.txt", "\n".join("acdedacf"))))
    assert list(pickle.loads(pickle.dumps(urls))) == list("bacdef")
    assert (len(urls), urls[-1], urls[::-2], next(reversed(urls))) == (6, "f", list("fda"), "f")
    with pytest.raises(IndexError):
        urls[6]
