import gzip
import zlib

import brotli
import pytest
import zstandard

from ripper.fetch.codings import CodingError, Decoder

TEXT = b"".join(b"<p>line %d</p>" % n for n in range(300))
HALVES = TEXT[:1000], TEXT[1000:]
BODIES = {
    "gzip": ("gzip", gzip.compress(TEXT)),
    "old name": ("X-GZip", gzip.compress(TEXT)),
    "two members": ("gzip", b"".join(map(gzip.compress, HALVES))),
    "zlib": ("deflate", zlib.compress(TEXT)),
    "raw deflate": ("deflate", zlib.compress(TEXT, wbits=-15)),
    "gzip called deflate": ("deflate", gzip.compress(TEXT)),
    "brotli": ("br", brotli.compress(TEXT)),
    "zstd": ("zstd", zstandard.compress(TEXT)),
    "two frames": ("zstd", b"".join(map(zstandard.compress, HALVES))),
    "stacked": ("gzip, identity, br", brotli.compress(gzip.compress(TEXT))),
}


def undo(coding, body, size=1 << 20):
    decoder = Decoder(coding)
    pieces = [piece for at in range(0, len(body), size) for piece in decoder.feed(body[at : at + size])]
    decoder.end()
    return b"".join(pieces)


@pytest.mark.parametrize("size", [1, 7, 1 << 20])
@pytest.mark.parametrize("name", BODIES)
def test_a_body_is_decoded_however_it_is_cut_into_chunks(name, size):
    assert undo(*BODIES[name], size) == TEXT


@pytest.mark.parametrize("name", BODIES)
def test_a_body_that_ends_early_is_an_error(name):
    coding, body = BODIES[name]
    with pytest.raises(CodingError):
        undo(coding, body[:-12])


def test_a_wrong_checksum_is_an_error():
    with pytest.raises(CodingError):
        undo("gzip", gzip.compress(TEXT)[:-8] + bytes(8))


def test_noise_called_gzip_is_an_error_but_plain_text_is_read():
    assert undo("gzip", TEXT) == undo("UTF-8", TEXT) == TEXT
    with pytest.raises(CodingError):
        undo("gzip", bytes(range(7, 200)))


@pytest.mark.parametrize("tail", [b"\n", b"\0" * 9, b"<!-- 3 ms -->"])
def test_what_follows_the_last_member_is_ignored(tail):
    assert undo("gzip", gzip.compress(TEXT) + tail) == TEXT


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("br", lambda data: brotli.compress(data, quality=2)),
        ("zstd", zstandard.compress),
    ],
)
def test_a_bomb_comes_out_in_bounded_pieces(coding, pack):
    sizes = [len(piece) for piece in Decoder(coding).feed(pack(bytes(24 << 20)))]
    assert sum(sizes) == 24 << 20
    assert max(sizes) <= 9 << 20
