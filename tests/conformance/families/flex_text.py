"""TensorFlow's ops on strings."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..case import EXACT, Case
from ..draw import Shape
from ..dtypes import (
    BF16,
    BOOL,
    C64,
    C128,
    F16,
    F32,
    F64,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    STRING,
    U8,
    U16,
    U32,
    U64,
    Array,
)
from ..flex import flex, flex_cases
from ..graph import Tensor

PIECES = [*(bytes([byte]) for byte in b"aabB,,  \t\n\v.7"), *(t.encode() for t in "éΣİ€😀"), b"ab"]
MALFORMED = [b"\xff", b"\x80", b"\xe2\x82", b"\xed\xa0\x80", b"\xc0\xaf", b"\x00", b"\xf0\x9f"]
EVERY = [*FLOATS, *INTEGERS, C64, C128, BOOL, STRING]


def texts(c: Case, shape: Shape, pieces: Sequence[bytes] = PIECES, longest: int = 9) -> Array:
    """Strings of up to `longest` random pieces."""
    count = int(np.prod(shape))
    drawn = [b"".join(c.choice(pieces) for _ in range(c.integer(0, longest))) for _ in range(count)]
    return np.array(drawn, object).reshape(shape)


def string(c: Case, value: Any, constant: bool | None = None) -> Tensor:
    return c.operand(np.array(value, object), STRING, constant=constant)


def some(c: Case, pieces: Sequence[bytes] = (*PIECES, *MALFORMED), longest: int = 9) -> Tensor:
    return c.input(texts(c, c.shape((0, 3), most=8, empty=0.1), pieces, longest), STRING)


@flex_cases("AsString", EVERY)
def as_string(c: Case) -> None:
    options: dict[str, Any] = {}
    if c.number:
        fills = ["", "-"] if c.dtype == STRING else ["", " ", "+", "-", "0", "#"]
        options = {"width": c.integer(-1, 14), "fill": c.choice(fills)}
    if c.number and (c.dtype.is_float or c.dtype.is_complex):
        options |= {
            "precision": c.integer(-1, 9),
            c.cycle(["shortest", "scientific"]): c.chance(0.8),
        }
    values = c.values(c.shape((0, 2), most=8, empty=0.1), extreme=True, precise=True)
    # TensorFlow cuts a string that it pads short at a NUL.
    values = texts(c, values.shape) if c.dtype == STRING else values
    flex(c, c.name, c.input(values), **options)


@flex_cases("AsString", [F64], count=6)
def as_string_rounding(c: Case) -> None:
    values = np.array([0.5, 2.5, 0.125, 9.9996, 99999.97, 1e-4, 9.9e-5, 1e21, -100, 0])
    notation = c.cycle([{}, {"shortest": True}, {"scientific": True}])
    flex(c, c.name, c.input(values), precision=c.cycle([0, 4]), **notation)


@flex_cases("AsString", [I32], count=2)
def as_string_refused(c: Case) -> None:
    options: list[dict[str, Any]] = [{"precision": 2}, {"fill": "x"}]
    flex(c, c.name, c.input([2]), **c.cycle(options))
    c.refused(c.cycle(["precision", "fill"]))


@flex_cases("StringToNumber", [F32, F64, I32, I64, U32, U64], count=4, tolerance=EXACT)
def to_number(c: Case) -> None:
    good = [str(value).encode() for value in c.values([5], extreme=True, precise=True)]
    good += [b" 12\t", b"007"]
    bad = [b"", b"1x", b"- 1", b"9" * 32]
    if c.dtype.is_float:
        good += [b"+.5", b"1.", b"-0x1A", b"1e400", b"-INF", b"1E-3"]
        bad = [b"infinity", b"0x", b"1e", *bad]
    else:
        bad = [b"+1", str(c.dtype.limits[1] + 1).encode(), b"1.0", *bad]
    text = string(c, good, False)
    flex(c, c.name, text, out_type=c.dtype)
    c.fails_with({text: [c.cycle(bad)]})


@flex_cases("StringFormat", EVERY, count=2)
def format_tensors(c: Case) -> None:
    shapes = [c.shape((0, 3), most=20, empty=0.15) for _ in range(c.integer(1, 2))]
    inputs = [c.input(c.values(shape, extreme=True, precise=True)) for shape in shapes]
    template = "at " + "{}, " * len(inputs)
    flex(c, c.name, inputs, template=template, placeholder="{}", summarize=c.integer(-1, 3))


@flex_cases(["StringStrip", "StringToHashBucket", "StringToHashBucketFast"], [STRING], count=5)
def each_string(c: Case) -> None:
    options = {"num_buckets": c.cycle([1 << 62, 10, 1])} if "Hash" in c.name else {}
    flex(c, c.name, some(c, longest=c.choice([6, 60])), **options)


@flex_cases("StringToHashBucketStrong", [STRING])
def strong_hash(c: Case) -> None:
    key = [c.integer(-(1 << 62), 1 << 62) for _ in range(2)]
    flex(c, c.name, some(c), num_buckets=c.cycle([1 << 62, 10]), key=key)


@flex_cases("Fingerprint", [STRING, F32, U8, C64, BOOL])
def fingerprint(c: Case) -> None:
    method = string(c, b"farmhash64", False)
    flex(c, c.name, c.input(c.shape(c.cycle([1, 2, 3]), most=16)), method)
    c.fails_with({method: b"other"})


@flex_cases("StringLength", [STRING], count=4)
def length(c: Case) -> None:
    flex(c, c.name, some(c), unit=c.cycle(["BYTE", "UTF8_CHAR"]))


@flex_cases("StringLower", [STRING], count=6)
def lower(c: Case) -> None:
    # TensorFlow cuts UTF-8 short at a NUL.
    flex(c, c.name, some(c, [*PIECES, *MALFORMED[:5]]), encoding=c.cycle(["", "utf-8"]))


@flex_cases("Substr", [I32, I64], count=6)
def substring(c: Case) -> None:
    shape, ranges = c.choice([([4], []), ([2, 3], [2, 3]), ([2, 3], [3]), ([3], [2, 1]), ([], [])])
    unit = c.cycle(["BYTE", "UTF8_CHAR"])
    text = c.input(np.array(texts(c, shape) + "aé€".encode(), object), STRING)
    starts = c.input(c.values(ranges, low=-3, high=3))
    lens = c.operand(c.values(ranges, low=-1 if unit == "BYTE" else 0, high=6))
    flex(c, c.name, text, starts, lens, unit=unit)
    c.fails_with({starts: np.full(ranges, c.choice([-99, 99]))})


@flex_cases(["StringSplit", "StringSplitV2"], [STRING], count=12)
def split(c: Case) -> None:
    options: dict[str, Any] = {"skip_empty": c.chance()}
    if c.name.endswith("V2"):
        options = {"maxsplit": c.cycle([-1, 1, 0, 2, -1])}
    text = c.input(texts(c, [c.integer(0, 5)], [*PIECES[:10], b"ab", b"aa", b" "]))
    flex(c, c.name, text, string(c, c.cycle([b"", b",", b"aa", b", "])), **options)


@flex_cases("StringJoin", [STRING], count=6)
def join(c: Case) -> None:
    shape = c.shape((1, 3), most=8, empty=0.1)
    inputs = [c.input(c.choice([shape, shape, []])) for _ in range(c.integer(1, 4))]
    flex(c, c.name, inputs, separator=c.cycle(["", "--"]))


@flex_cases("ReduceJoin", [STRING], count=10)
def reduce_join(c: Case) -> None:
    shape = c.shape((1, 4), most=12, empty=0.15)
    axes = [c.either_sign(a, len(shape)) for a in c.permutation(len(shape))[: c.integer(0, 3)]]
    flex(
        c, c.name, c.input(shape), c.ints(axes), keep_dims=c.chance(), separator=c.cycle(["", "/"])
    )


@flex_cases("UnsortedSegmentJoin", [I32, I64])
def segment_join(c: Case) -> None:
    shape = c.shape((1, 3), most=12)
    ids = c.input(c.values(shape[: c.integer(1, len(shape))], low=0, high=2))
    flex(c, c.name, c.input(shape, STRING), ids, c.ints(4, c.dtype), separator=c.cycle(["+", ""]))
    c.fails_with({ids: np.full(ids.shape or [], c.choice([-1, 4]))})


@flex_cases("EncodeBase64", [STRING], count=4)
def encode_base64(c: Case) -> None:
    flex(c, c.name, some(c), pad=c.cycle([False, True]))


@flex_cases("DecodeBase64", [STRING], count=4)
def decode_base64(c: Case) -> None:
    encoded = [base64.urlsafe_b64encode(c.rng.bytes(size)) for size in range(7)]
    text = string(c, [t.rstrip(b"=") if c.chance() else t for t in encoded] + [b"YR"], False)
    flex(c, c.name, text)
    c.fails_with({text: [c.cycle([b"YQ=", b"a+b/", b"YWJjZ", b"===="])]})


@flex_cases(
    "DecodeRaw", [*FLOATS, I8, I16, I32, I64, U8, U16, BOOL, C64, C128], count=2, tolerance=EXACT
)
def decode_raw(c: Case) -> None:
    is_little, width = c.cycle([True, False]), c.integer(0, 3)
    rows = [c.values([width]) for _ in range(4)]
    raw = [(row if is_little else row.byteswap()).tobytes() for row in rows]
    text = c.input(np.array(raw, object).reshape(c.choice([[4], [2, 2]])), STRING)
    flex(c, c.name, text, out_type=c.dtype, little_endian=is_little)
    c.fails_with({text: np.array([b"a" * 16, b"", b"", b""], object).reshape(text.shape or [])})


@flex_cases(
    "DecodePaddedRaw", [BF16, F32, F64, I8, I16, I32, I64, U8, U16], count=2, tolerance=EXACT
)
def decode_padded_raw(c: Case) -> None:
    size = c.ints(np.dtype(c.dtype.numpy).itemsize * c.integer(1, 3), constant=False)
    text = c.input(texts(c, [3], [b"A", b"B", b"0"], 20), STRING)
    flex(c, c.name, text, size, out_type=c.dtype, little_endian=c.cycle([True, False]))
    c.fails_with({size: 0})


@flex_cases("SerializeTensor", [F16, F32, I8, I64, U64, C128, BOOL, STRING], count=2)
def serialize(c: Case) -> None:
    flex(c, c.name, c.input(c.shape((0, 3), most=6, empty=0.2)))


PATTERNS = [
    r"a*", r"", r"\s+", r"\w+", r"\W", r"\b", r"\B", r".", r"(?s).", r"\C", r"[^a]+?", r"^|$",
    r"(?m)^.", r"(a|ab)(b*)(,)?", r"(?i)(?P<name>b+)|σ", r"\pL+", r"\p{Greek}|\P{^N}", r"[\PL\d]",
    r"[[:punct:][:^print:]]", r"[]a-b&&[-]", r"\Q.7\E|\x2c|\x{e9}|\040", r"a{2}|b{,1}|,{1,}",
    r"""[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']""", r"(\S*) (.*)\z", r"\pC", r"(?:a*)*b",
    r"(?U)a+",
]  # fmt: skip
BAD_PATTERNS = ["(", "a**", r"\1", "(?=a)", "a{1001}", "[b-a]", r"\p{None}", "[[:none:]]", "(?x)a"]


@flex_cases("StaticRegexReplace", [STRING], count=len(PATTERNS))
def replace(c: Case) -> None:
    pattern = c.cycle(PATTERNS)
    # RE2 counts surrogates among the members of some Unicode classes.
    malformed = MALFORMED[:3] if "\\p" in pattern.lower() else MALFORMED
    rewrite = r"\2<\1>" if ")(" in pattern else c.choice(["", "-", r"<\0>\\", r"[\1]", "-"])
    text = c.input(texts(c, [5], [*PIECES, *PIECES, *malformed]))
    flex(c, c.name, text, pattern=pattern, rewrite=rewrite, replace_global=c.chance(0.8))


@flex_cases("StaticRegexFullMatch", [STRING], count=10)
def full_match(c: Case) -> None:
    pattern = c.cycle(["a|ab", "a*?", r"\w*", ".*", "(?i)[ab]+", "", *PATTERNS[13:]])
    flex(
        c, c.name, c.input(texts(c, [3, 4], [b"a", b"a", b"b", b"B", b"\xff"], 2)), pattern=pattern
    )


@flex_cases(["RegexReplace", "RegexFullMatch"], [STRING], count=4)
def changing_pattern(c: Case) -> None:
    text, pattern = some(c, PIECES, 3), string(c, c.choice(PATTERNS).encode(), False)
    if c.name.endswith("Replace"):
        rewrite = string(c, c.cycle([b"x\\qy", b"x\\qy", b"\\9", b"\\0\\0"]))
        flex(c, c.name, text, pattern, rewrite, replace_global=c.cycle([True, False]))
    else:
        flex(c, c.name, text, pattern)
    c.fails_with({pattern: c.choice(BAD_PATTERNS).encode()})
    c.invoke({pattern: b".+"})


@flex_cases("StaticRegexFullMatch", [STRING], count=len(BAD_PATTERNS) + 2)
def bad_pattern(c: Case) -> None:
    flex(
        c,
        c.name,
        c.input([1]),
        pattern=c.cycle([*BAD_PATTERNS, r"(\pL{1000}){1000}", "(?i)" + r"[\Wa]" * 999]),
    )
    c.refused("pattern")


ENCODINGS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]
SAMPLES = {"shift_jis": "aあ表", "windows-1252": "a€é", "KOI8-R": "aяЖ", "latin1": "a\x80é"}


@flex_cases(["UnicodeDecode", "UnicodeDecodeWithOffsets", "UnicodeTranscode"], [STRING], count=16)
def decode(c: Case) -> None:
    encoding = c.cycle(
        [*["UTF-8"] * 5, "utf8", "UTF-16", "UTF-16LE", *ENCODINGS[1:], "UTF-32", "ASCII", *SAMPLES]
    )
    errors = c.choice(["replace", "ignore", "strict"])
    codec = {"UTF-16": "UTF-16LE", "UTF-32": "UTF-32BE", "ASCII": "latin1"}.get(encoding, encoding)
    letters = SAMPLES.get(encoding, "a\x01\n" + "é€😀" * (encoding != "ASCII"))
    pieces = [letter.encode(codec) for letter in letters]
    malformed = MALFORMED if "8" in encoding[:5] and encoding not in SAMPLES else []
    if encoding.startswith(("UTF-16", "UTF-32")):
        malformed = ["\udc00".encode(codec, "surrogatepass")]
    values = texts(c, [c.integer(1, 4)], pieces + malformed * (errors != "strict"), 6)
    if encoding in ("UTF-16", "UTF-32"):
        # TensorFlow may miss the mark of any string but the first.
        start = "\ufeffa".encode(codec)
        values, malformed = np.array([start + values[0]], object), [start + malformed[0]]
    options: dict[str, Any] = {"errors": errors, "replacement_char": c.choice([65533, 63])}
    if c.name.endswith("Transcode"):
        options |= {"output_encoding": c.choice(ENCODINGS)}
        options |= {"replace_control_characters": errors != "strict" and c.chance()}
    else:
        options |= {"Tsplits": c.choice([I32, I64]), "replace_control_characters": c.chance()}
        # TensorFlow crashes on offsets beside int32 splits.
        options |= {"Tsplits": I64} if c.name.endswith("Offsets") else {}
    text = c.input(values)
    flex(c, c.name, text, input_encoding=encoding, **options)
    if errors == "strict" and malformed:
        c.fails_with({text: [malformed[0]]})


@flex_cases("UnicodeEncode", [I32, I64], count=6)
def encode(c: Case) -> None:
    errors = c.cycle(["replace", "ignore", "strict"])
    codes = [0, 97, 0xE9, 0x20AC, 0x1F600]
    codes += {"replace": [-1, 0xD800, 0xFFFE, 0x110000], "ignore": [0xFDD0, 0x110000]}.get(
        errors, []
    )
    values = c.ints([c.choice(codes) for _ in range(8)], constant=False)
    splits = c.ints([0, *sorted(c.integer(0, 8) for _ in range(2)), 8], c.dtype, constant=False)
    options = {"output_encoding": c.choice(ENCODINGS), "replacement_char": c.choice([65533, 63])}
    flex(c, c.name, values, splits, errors=errors, **options)
    c.fails_with({values: [-1] * 8} if errors == "strict" else {splits: [0, 5, 2, 8]})
