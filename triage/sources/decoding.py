"""Bytes to text, in the encodings that Chinese and Western editors save."""

import codecs
import re

from charset_normalizer import from_bytes

from triage.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Frequent in any Chinese post, simplified or traditional, and rare in a wrong decoding of one.
_COMMON_HANZI = frozenset(
    "的一是不了在有我这這个個上后後到为為和就也都会會没沒可以用出时時问問题題模型转轉换換错錯误誤输輸入"
    "结結果请請版本已经經修复復正常报報失败敗发發表于於代码碼如下对對比较較"
)
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_ODD_SPACES = re.compile(r"[\u00a0\u2000-\u200a\u202f\u205f]")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff\ud800-\udfff]")
_FULL_WIDTH_WORDS = {code: code - 0xFEE0 for code in range(0xFF10, 0xFF5B) if chr(code - 0xFEE0).isalnum()}


def decode_text(data: bytes, name: str, declared: str | None = None) -> str:
    text = _decoded(data, declared)
    if text is None or _is_binary(text):
        raise InputError(f"{name} is neither text in a known encoding nor a model that can be read.")
    return tidy(text)


def tidy(text: str) -> str:
    """Plain line ends, spaces, letters and digits, and nothing invisible."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\u2028", "\n").replace("\u3000", "  ")
    return _INVISIBLE.sub("", _ODD_SPACES.sub(" ", _COLOUR.sub("", text))).translate(_FULL_WIDTH_WORDS)


def _decoded(data: bytes, declared: str | None) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if max(even, odd) > len(data) / 20 and min(even, odd) < max(even, odd) / 4:
        return _attempt(data, "utf-16-le" if odd > even else "utf-16-be")
    for encoding in ("utf-8", declared or "utf-8"):
        if (text := _attempt(data, encoding)) is not None:
            return text
    # A log cut in the middle of a character leaves UTF-8 with a few bad bytes.
    lenient = data.decode("utf-8", errors="replace")
    if lenient.count("\ufffd") * 10 < sum(ord(character) > 127 for character in lenient):
        return lenient
    # Detectors are unsure of a few Chinese words among lines of code, so look for the words themselves.
    chinese = filter(None, (_attempt(data, encoding) for encoding in ("gb18030", "cp950")))
    likeliest = max(chinese, key=_common_hanzi, default="")
    if _common_hanzi(likeliest):
        return likeliest
    best = from_bytes(data, cp_isolation=["gb18030", "cp950", "cp1252"]).best()
    return str(best) if best else _attempt(data, "cp1252") or likeliest or None


def _attempt(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode("gb18030" if encoding.lower() in ("gbk", "gb2312") else encoding)
    except (UnicodeError, LookupError):
        return None


def _common_hanzi(text: str) -> int:
    return sum(character in _COMMON_HANZI for character in text)


def _is_binary(text: str) -> bool:
    controls = len(re.findall(r"[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]", text))
    return controls > max(2, len(text) / 50)
