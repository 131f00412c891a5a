import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ripper.fetch.wires.parsing import MAX_HEAD_BYTES, ReplyParser

OK = b"HTTP/1.1 200 OK\r\n"
HI = b"Content-Length: 2\r\n\r\nhi"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


def parsed(*parts, head_only=False):
    parser = ReplyParser(head_only=head_only)
    for part in filter(None, parts):
        parser.feed(part)
    return parser


def written_by_h11(interim, headers, pieces, chunked):
    server = h11.Connection(h11.SERVER)
    server.receive_data(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    server.next_event()
    length = [] if chunked else [("content-length", str(len(b"".join(pieces))))]
    events = [
        *(h11.InformationalResponse(status_code=103, headers=[("link", "</a>")]) for _ in range(interim)),
        h11.Response(status_code=200, headers=[*headers, *length]),
        *(h11.Data(data=piece) for piece in pieces),
        h11.EndOfMessage(headers=[("x-trailer", "1")] if chunked else []),
    ]
    return b"".join(map(server.send, events))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    interim=st.integers(0, 2),
    headers=st.lists(
        st.tuples(st.sampled_from(["x-a", "x-b", "etag"]), st.sampled_from(["", "1", "a: b", '"x" , y'])),
        max_size=4,
    ),
    pieces=st.lists(st.sampled_from([b"a", b"\r\n\r\n", b"0\r\n\r\n", OK + HI, b"\xff" * 17]), max_size=4),
    chunked=st.booleans(),
    tidy=st.booleans(),
    cuts=st.lists(st.integers(0, 300), max_size=12),
)
def test_a_reply_reads_the_same_wherever_it_is_cut_and_is_whole_only_at_its_end(
    interim, headers, pieces, chunked, tidy, cuts
):
    raw = written_by_h11(interim, headers, pieces, chunked)
    raw = raw if tidy else raw.replace(b"200 \r\n", b"200 \r\nno colon\r\n", 1)
    edges = sorted({0, len(raw) - 1, *(cut % len(raw) for cut in cuts)})
    parts = [raw[start:end] for start, end in zip(edges, [*edges[1:], None], strict=True)]

    whole = parsed(*parts)
    assert (whole.fault, whole.is_whole, whole.status, whole.keeps_alive) == (None, True, 200, tidy)
    assert (list(whole.headers[:-1]), b"".join(whole.pieces)) == (headers, b"".join(pieces))

    short = parsed(*parts[:-1])
    short.end()
    assert (short.is_whole, "connection broke" in str(short.fault)) == (False, True)


@pytest.mark.parametrize(
    "parts",
    [
        [OK + HI + b"x"],
        [OK + HI, b"x"],
        [OK + HI + OK + b"Content-Length: 4\r\n\r\nmore"],
        [OK + b"Connection: close\r\n" + HI],
        [b"HTTP/1.0 200 OK\r\n" + HI],
        [OK + b"Content-Length: 2\r\n" + HI],
        [OK + b"Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"],
    ],
)
def test_a_connection_is_not_kept_after_anything_but_one_tidy_reply(parts):
    parser = parsed(*parts)
    assert (parser.is_whole, parser.pieces, parser.keeps_alive) == (True, [b"hi"], False)


@pytest.mark.parametrize("extra", [b"", b"no colon\r\n"])
@pytest.mark.parametrize(("status", "head_only"), [(204, False), (304, False), (200, True)])
def test_a_reply_that_has_no_body_ends_with_its_head_whatever_length_it_gives(status, head_only, extra):
    parser = parsed(b"HTTP/1.1 %d X\r\n%sContent-Length: 9\r\n\r\n" % (status, extra), head_only=head_only)
    assert (parser.status, parser.is_whole, parser.pieces) == (status, True, [])


def test_an_offer_to_upgrade_is_passed_over():
    parser = parsed(OK + b"Upgrade: h2,h2c\r\nConnection: Upgrade, Keep-Alive\r\n" + HI)
    assert (parser.pieces, parser.keeps_alive) == ([b"hi"], True)


@pytest.mark.parametrize("cleanly", [True, False])
def test_a_body_with_no_length_is_whole_at_a_close_but_not_at_a_reset(cleanly):
    parser = parsed(OK + b"\r\nhi")
    parser.end(broken_by=None if cleanly else "reset")
    assert (parser.is_whole, parser.fault is None) == (cleanly, cleanly)


@pytest.mark.parametrize(
    ("start", "for_ever"),
    [
        (OK + b"X: ", b"x"),
        (OK + b"no colon\r\n", b"X: 1\r\n"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n0\r\n", b"X: 1\r\n"),
    ],
    ids=["value", "untidy", "interim", "trailers"],
)
def test_endless_headers_are_a_fault(start, for_ever):
    parser = parsed(start, *[for_ever * (MAX_HEAD_BYTES // len(for_ever) // 4)] * 5)
    assert "bytes of headers" in str(parser.fault)


@pytest.mark.parametrize("step", [1, 999])
@pytest.mark.parametrize(
    "raw",
    [
        OK + CHUNKED + b"2; a=b\r\nhi\r\n0\r\n\r\n",
        OK + CHUNKED + b"1\nh\n1\ni\n0\nno colon\n\n",
        b"\xef\xbb\xbf" + OK + HI,
        b"HTTP/1.1 200OK\r\n" + HI,
    ],
)
def test_untidy_chunks_and_status_lines_are_read(raw, step):
    parser = parsed(*(raw[at : at + step] for at in range(0, len(raw), step)))
    assert (parser.is_whole, b"".join(parser.pieces), parser.keeps_alive) == (True, b"hi", False)


@pytest.mark.parametrize("chunks", [b"1\nhi\n0\n\n", b"2\nhi\n-0\n\n", b"0x2\nhi\n0\n\n", b"<p>hi\n"])
def test_untidy_chunks_that_do_not_add_up_are_a_fault(chunks):
    parser = parsed(OK + CHUNKED + chunks)
    assert (parser.is_whole, "not valid HTTP" in str(parser.fault)) == (False, True)


def test_no_header_is_read_that_could_not_be_sent_back():
    assert parsed(OK + b"ETag: a\rb\0c\r\n" + HI).headers[0] == ("etag", "a b c")


def test_a_reply_of_one_unended_line_is_told_as_not_http():
    parser = parsed(b"<p>hi")
    parser.end()
    assert str(parser.fault) == "the reply is not HTTP: it begins b'<p>hi'"
