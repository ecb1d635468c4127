"""Splitting saved or pasted text into a title and posts."""

import re
from contextlib import suppress
from datetime import date

from triage.domain.report import Post

_DATE = r"(?P<year>20\d\d)[-/年](?P<month>\d{1,2})[-/月](?P<day>\d{1,2})"
_HEADERS = tuple(
    re.compile(pattern)
    for pattern in (
        # Discuz!: the print view, then the thread view.
        rf"作者[:：]\s*(?P<author>\S{{1,40}})\s+(?:时间|時間)[:：]\s*{_DATE}",
        rf"(?:\[复制链接\]|\[複製鏈接\]|只看该作者|只看該作者|楼主|樓主)?[\s·|]*(?:发表于|發表於)\s*{_DATE}",
        rf"\**@?(?P<author>[\w.-]{{1,40}})\** (?:\(|commented on |wrote on |opened this issue on ){_DATE}\)?:?\s*$",
    )
)
_EDIT_NOTICE = re.compile(rf"本帖最[后後]由 \S{{1,40}} [于於] {_DATE}")
_DISCUZ_QUOTE = re.compile(rf"\S{{1,40}} (?:发表于|發表於) {_DATE}")
_MAIL_QUOTE = re.compile(r"On .{5,120} wrote:$|-{3,} ?(?:Original Message|原始邮件) ?-{3,}")
_TITLE_LINE = re.compile(r"(?:标题|標題)[:：]\s*(.*?)(?:\s*\[打印本[页頁]\])?$")
_FOOTER = re.compile(r"Powered by Discuz!")
_MAX_TITLE = 120


def split_thread(text: str) -> tuple[str, tuple[Post, ...]]:
    """Quotations of earlier posts are left out, so that nothing is counted twice."""
    sections: list[tuple[str | None, date | None, list[str]]] = [(None, None, [])]
    for line in text.split("\n"):
        header = next(filter(None, (pattern.match(line.strip()[:200]) for pattern in _HEADERS)), None)
        if header:
            sections.append((header.groupdict().get("author"), _date_of(header), []))
        elif not _FOOTER.search(line):
            sections[-1][2].append(line)
    title = _title_of([line for _, _, lines in sections[:2] for line in lines])
    if len(sections) > 1:
        # What stands before the first header is the title, and maybe the opening post itself.
        _, _, preamble = sections.pop(0)
        if sum(bool(line.strip()) for line in preamble) > 2:
            sections.insert(0, (None, None, preamble))
        else:
            sections[0][2][:0] = [title]
    return title, tuple(_post(author, posted_on, lines) for author, posted_on, lines in sections)


def _title_of(lines: list[str]) -> str:
    written = [line.strip()[:500] for line in lines if line.strip() and not _EDIT_NOTICE.match(line.strip())]
    labelled = [match.group(1) for line in written[:3] if (match := _TITLE_LINE.match(line))]
    words = [line for line in written if not line.startswith(("```", "~~~"))]
    return next(iter(labelled + words), "").lstrip("# ")[:_MAX_TITLE]


def _post(author: str | None, posted_on: date | None, lines: list[str]) -> Post:
    kept = []
    quoting = False
    for line in lines:
        stripped = line.strip()[:200]
        if _MAIL_QUOTE.match(stripped):
            break
        if notice := _EDIT_NOTICE.match(stripped):
            posted_on = posted_on or _date_of(notice)
        elif quote := _DISCUZ_QUOTE.match(stripped):
            posted_on = posted_on or _date_of(quote)
            quoting = True
        elif quoting:
            quoting = bool(stripped)
        elif not _TITLE_LINE.match(stripped):
            kept.append(line)
    return Post("\n".join(kept).strip("\n"), author, posted_on)


def _date_of(match: re.Match[str]) -> date | None:
    with suppress(ValueError):
        return date(int(match["year"]), int(match["month"]), int(match["day"]))
    return None
