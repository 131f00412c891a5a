import pytest

from ripper.schemacheck import schema_faults, schema_problems

CLOSED = {"properties": {"css": {"type": "string"}}, "required": ["css"], "additionalProperties": False}
EITHER = {"anyOf": [{"type": "string"}, {"type": "object", **CLOSED}]}


@pytest.mark.parametrize(
    ("value", "schema", "expected"),
    [
        ({"cs": "a"}, CLOSED, ['unknown key "cs". Did you mean "css"?']),
        ({}, {"required": ["a", "b"]}, ['the key "a" is missing.', 'the key "b" is missing.']),
        ([{"css": None}], {"items": EITHER}, ["[0].css: must be text, not null."]),
        (3, EITHER, ["must be text or an object, not 3."]),
        ({}, {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, ['needs the key "a" or "b".']),
        (
            "numbr",
            {"enum": ["number", "date"]},
            ['must be "number" or "date", not "numbr". Did you mean "number"?'],
        ),
        (-1, {"minimum": 0}, ["must be at least 0, not -1."]),
        ("", {"minLength": 1}, ["must not be empty."]),
        ("\x9b", {"const": 1}, ['must be 1, not "\\x9b".']),
        ((1, 2), {"type": "array"}, []),
        (
            1,
            {"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 0, "exclusiveMinimum": True},
            [],
        ),
    ],
)
def test_faults_are_in_plain_words(value, schema, expected):
    assert list(map(str, schema_faults(value, schema))) == expected


def test_a_remote_reference_is_not_fetched(monkeypatch):
    fetched = []
    monkeypatch.setattr("urllib.request.urlopen", fetched.append)
    schema = {"properties": {"a": {"$ref": "http://127.0.0.1:9/a.json"}}}
    for [fault] in (schema_faults({"a": 1}, schema), schema_problems(schema)):
        assert "leads nowhere" in fault.cause
    assert fetched == []


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "strng"}, 'Did you mean "string"?'),
        ({"required": "a"}, "required: must be a list"),
        ({"pattern": "("}, "pattern: must be a valid"),
        ({"$ref": "#/$defs/missing"}, "leads nowhere"),
        ([], "must be an object"),
    ],
)
def test_an_invalid_schema_is_named(schema, message):
    [fault] = schema_problems(schema)
    assert message in str(fault)


def test_a_schema_may_refer_to_its_own_parts():
    assert schema_problems({"$defs": {"a": {"items": {"$ref": "#"}}}, "$ref": "#/$defs/a"}) == []
