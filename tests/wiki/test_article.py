import pytest

from ripper.wiki.article import Article
from ripper.wiki.names import Names, names_of

GERMAN = names_of(
    {
        "namespaces": {
            "0": {"id": 0, "name": "", "case": "case-sensitive"},
            "6": {"id": 6, "name": "Datei", "canonical": "File"},
            "10": {"id": 10, "name": "Vorlage", "canonical": "Template"},
            "14": {"id": 14, "name": "Kategorie", "canonical": "Category"},
        },
        "namespacealiases": [{"id": 6, "alias": "Bild"}],
        "interwikimap": [{"prefix": "en", "language": "English"}, {"prefix": "commons"}],
    }
)


def fields(wikitext, template="Info box"):
    return Article("Imp", wikitext, Names()).fields({Names().template(template)})


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (" [[Marsh]]es and [[Deep wood#East|woods]] ", "Marshes and woods"),
        ("12<ref name=a>{{cite book|title=X}}</ref><ref name=a/><!-- or 13 | 14 -->", "12"),
        ("claws<br>teeth<BR />tail<br/>\nhorns", "claws\nteeth\ntail\nhorns"),
        ("'''very''' ''big'' '''''now'''''", "very big now"),
        ("''never closed", "never closed"),
        ("the '''Imp''''s", "the Imp's"),
        (
            "{{Birth_date|df=y|1815|12|1}}, {{death date and age|1852|11|27|1815|12|1}}",
            "1815-12-01, 1852-11-27",
        ),
        ("{{start date|2001|3}} {{end date|May 2002}}", "2001-03 May 2002"),
        ("{{nowrap|{{convert|5|kg|abbr=on}}}}{{citation needed|date=May}}{{efn|wet}}", "5 kg"),
        ("{{ubl|[[A]]|B}}", "A\nB"),
        ("{{plainlist|\n* A\n* B}}", "A\nB"),
        ("\n* A\n** B\n", "A\nB"),
        ("{{lang|fr|Lutin}}", "Lutin"),
        ("{{convert|5|kg|lb|0}}, {{cvt|1,200|m|0}}, {{convert|-3.5|C|F K}}", "5 kg, 1,200 m, -3.5 C"),
        ("{{convert|5|ft|11|in|cm|1}}; {{convert|5|to|7|kg|lb}}", "5 ft 11 in; 5 to 7 kg"),
        ("{{convert|2|-|3|m|ft}}; {{convert|2|x|3|m|0}}", "2–3 m; 2 × 3 m"),
        ("{{frac|1|2}}, {{frac|3|1|4}}, {{val|5|1|u=kg}}", "1/2, 3 1/4, 5±1 kg"),
        ("{{coord|51|30|N|0|7|W|type:city}}; {{coord|51.5|-0.1|display=title}}", "51°30′N 0°7′W; 51.5, -0.1"),
        ("{{color|red|hot}} {{abbr|kg|kilogram}} {{US$|5|2010}} {{lang|2=Lutin|1=fr}}", "hot kg US$5 Lutin"),
        ("{{flagicon|Peru}} [[Peru]]", "Peru"),
        ("{{flagicon|Peru}}", "Peru"),
        ("{{birth year and age|1815|12}}", "1815-12"),
        ("<small>never closed", "never closed"),
        ("never opened</span>", "never opened"),
        ("{{ubl|<b>A|B</b>}}<ref>x|y</ref>", "A\nB"),
        ("<ul><li>A<li>B</ul><nowiki><b>|</nowiki>", "A\nB\n<b>|"),
        ("{{Fire}}", "Fire"),
        ("{{Stats|hp=4|mp=2}}", "hp: 4, mp: 2"),
        ("a{{!}}b", "a|b"),
        ("{{PAGENAME}} {{formatnum:1200}}{{#if:x|y}}", "Imp 1200"),
        ("1&nbsp;200 &amp; &#x41;", "1 200 & A"),
        ("<nowiki>[[''x'']] | y</nowiki>", "[[''x'']] | y"),
        ("[https://a.example/x?a=1 the site], https://b.example", "the site, https://b.example"),
        ("[[File:Imp_1.png|thumb|An [[imp]]]]", "Imp 1.png"),
        ("[[Image:Coin.png|16px]] 30[[Category:Rich]]", "30"),
        ("[[:Category:Imps]]", "Category:Imps"),
        ('H<sub>2</sub>O <span style="color:red">hot</span>', "H2O hot"),
        ("1 < 2", "1 < 2"),
        ("", ""),
    ],
)
def test_a_field_is_what_a_reader_sees(written, read):
    assert fields(f"{{{{Info box|value={written}|next=1}}}}") == {"title": "Imp", "value": read, "next": "1"}


@pytest.mark.parametrize(
    "wikitext",
    [
        "{{Info box\n|a=<small>1\n|b=2</small>\n|c=3\n}}",
        '{{Info box|a=<div style="color:{{tint}}"><B>1|b=2</b>|c=3</div>}}',
        "{{Info box|a=1|b=2|c=<center>3}} text </center>",
        "<div>{{Info box|a=1</div>|b=<li>2|c=3}}",
    ],
)
def test_an_html_tag_does_not_reach_past_its_parameter(wikitext):
    assert fields(wikitext) == {"title": "Imp", "a": "1", "b": "2", "c": "3"}


@pytest.mark.parametrize(
    "name",
    [
        "info box",
        "Info_box",
        " Info  box\n",
        "Template:Info box",
        "template : info_box",
        "Info box <!-- x -->\n",
    ],
)
def test_a_template_is_matched_as_mediawiki_matches_it(name):
    assert fields(f"{{{{{name}|a=1}}}}") == {"title": "Imp", "a": "1"}
    assert fields("{{Info box|a=1}}", name.partition("<")[0]) == {"title": "Imp", "a": "1"}


@pytest.mark.parametrize(
    "wikitext",
    [
        "{{Info Box|a=1}}",
        "{{Info box/doc}}",
        "{{:Info box}}",
        "<!-- {{Info box}} -->",
        "<nowiki>{{Info box}}</nowiki>",
        "<includeonly>{{Info box}}</includeonly>",
    ],
)
def test_what_does_not_call_the_template_is_not_matched(wikitext):
    assert fields(wikitext) is None


def test_parameters_keep_their_own_names_and_the_page_keeps_its_title():
    found = fields("{{Wrap|{{Info box|x|title=Sir|a=1|a <!-- again -->=2|y}}}}{{Info box|a=3}}")
    assert found == {"title": "Imp", "1": "x", "title_param": "Sir", "a": "2", "2": "y"}


def test_the_outline_holds_every_part():
    wikitext = (
        "{{stub}}{{Info box|size={{convert|1|m}}}}\n__NOTOC__\n"
        "An '''imp''' is {{convert|1|m}} tall.<ref>Me</ref>\n\n"
        "== [[diet|Diet]] ==\n[[File:Imp.png|thumb|Eating]]\n* [[bog_moss#Red|Moss]]\n* [[Bog moss]]\n"
        "=== Winter ===\n{|\n! Month !! Food\n|-\n| May || None\n|}\n"
        "{{DEFAULTSORT:Imp}}[[category:small_things|Imp]] [[#Diet]]"
    )
    assert Article("Imp", wikitext, Names()).outline() == {
        "title": "Imp",
        "templates": [
            {"name": "Stub", "params": {}},
            {"name": "Info box", "params": {"size": "1 m"}},
            {"name": "Convert", "params": {"1": "1", "2": "m"}},
            {"name": "Convert", "params": {"1": "1", "2": "m"}},
        ],
        "sections": [
            {"title": "Diet", "level": 2, "text": "Moss\nBog moss"},
            {"title": "Winter", "level": 3, "text": "Month Food\nMay None\n#Diet"},
        ],
        "categories": ["Small things"],
        "links": ["Diet", "Bog moss"],
        "text": "An imp is 1 m tall.\n\nDiet\n\nMoss\nBog moss\nWinter\nMonth Food\nMay None\n#Diet",
    }


def test_a_wiki_in_another_language_is_read_by_its_own_names():
    wikitext = (
        "{{Vorlage:kasten}}\n[[kobold]] [[commons:X|Bilder]][[Bild:A.png|mini]][[Kategorie:Wesen]][[en:Imp]]"
    )
    outline = Article("Wicht", wikitext, GERMAN).outline()
    assert outline["templates"] == [{"name": "Kasten", "params": {}}]
    assert (outline["categories"], outline["links"], outline["text"]) == (
        ["Wesen"],
        ["kobold"],
        "kobold Bilder",
    )


@pytest.mark.parametrize(("opening", "closing"), [("{{a|", "}}"), ("<span>", "</span>")])
def test_deep_nesting_keeps_its_text(opening, closing):
    assert "core" in Article("Imp", f"x {opening * 300}core{closing * 300}", Names()).outline()["text"]
