import json
from urllib.parse import quote, urlencode

from hypothesis import given, settings
from hypothesis import strategies as st

from ripper.settings.secrets import Secrets

VALUE = 'p@ss wörd/"1'
SECRETS = Secrets({"KEY": VALUE, "PART": "p@ss", "SHORT": "abc"})


def test_a_secret_is_hidden_in_each_of_its_encodings():
    assert SECRETS.redact(f"abc {VALUE} p@ss") == "abc ${KEY} ${PART}"
    assert SECRETS.redact(quote(VALUE, safe="")) == "${KEY:url}"
    assert SECRETS.redact(urlencode({"a": VALUE})) == "a=${KEY:form}"
    assert SECRETS.redact(json.dumps(VALUE)) == '"${KEY:ascii}"'
    assert VALUE not in repr(SECRETS)


def test_a_page_that_says_a_secrets_name_is_not_given_the_secret():
    assert SECRETS.restore(SECRETS.redact("${KEY}")) == "${KEY}"


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.lists(st.sampled_from([VALUE, quote(VALUE), "p@ss", "${KEY}", "${!KEY}", "${", "KEY", "}", "!", "$"]))
)
def test_restore_undoes_redact(parts):
    text = "".join(parts)
    assert "p@ss" not in SECRETS.redact(text)
    assert SECRETS.restore(SECRETS.redact(text)) == text
