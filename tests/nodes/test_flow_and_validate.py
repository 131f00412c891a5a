import pytest

from ripper.testing import run_node

SCHEMA = {"type": "object", "required": ["name"], "properties": {"price": {"type": "number"}}}


@pytest.mark.parametrize(
    ("value", "port"),
    [("/p/1", "product"), ("/x/1", "numbered"), (404, "numbered"), ("/", "default"), (None, "default")],
)
def test_a_switch_takes_the_first_case_that_is_found(value, port):
    config = {"from": "a.b", "cases": {"product": "^/p/", "numbered": r"\d"}}
    assert run_node("flow:switch", config=config, state={"a.b": value}).port == port


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"name": "a"}, None),
        ([{"name": "a"}], None),
        (None, "object"),
        ([{"name": "a"}, {"name": "b", "price": "1"}], "record 2: price"),
    ],
)
def test_output_is_checked_against_the_schema_record_by_record(output, cause):
    trial = run_node("validate:schema", state={"output": output}, settings={"outputSchema": SCHEMA})
    assert trial.port == ("invalid" if cause else "valid")
    assert not cause or cause in trial.steps[0].detail["error"]


def test_a_raw_page_does_not_claim_its_old_encoding():
    (saved,) = run_node("html:write-raw", "<meta charset=shift_jis>猫").files.values()
    assert saved == "\ufeff<meta charset=shift_jis>猫".encode()
