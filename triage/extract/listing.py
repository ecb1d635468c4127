"""Finding the Python in a post, whether or not anything marks it as code."""

import ast
import re
import warnings
from dataclasses import dataclass, field

from triage.extract.pasting import as_typed, indent_of

_START = re.compile(
    r"\s*(?:(?:class|def|import|from|for|while|if|with)\s|try:|@\w"
    r"|[A-Za-z_][\w.]*(?:\(|(?:\[[^\]]*\]|(?:\s?,\s?[\w.]+){1,9}|: \w+)?\s*[-+*/]?=[^=]))",
    re.ASCII,
)
_SAME_STATEMENT = re.compile(r"\s*(?:else\b|elif\b|except\b|finally\b)")
_STRING_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|#.*")
_INLINE_CALL = re.compile(r"(?<![A-Za-z0-9_.])(?:[A-Za-z_]\w{0,40} ?= ?)?(?:nn|F|torch|rknn)\.[\w.]{1,60}\(", re.ASCII)
_MAX_CONTINUATION_LINES = 500
_MAX_DROPPED_LINES = 5
_MAX_INLINE = 400
# Deeper than any model's code, and well within what the ast module can walk.
_MAX_DEPTH = 80
# Parsing stops after this many times the text's length, so that no text makes it run long.
_EFFORT = 12


@dataclass(frozen=True)
class Statement:
    node: ast.stmt
    post: int
    # Comments in and just above it, and the prose that leads up to it.
    remarks: str = ""
    # What had to be mended to read it.
    repairs: tuple[str, ...] = ()


@dataclass
class Listing:
    statements: list[Statement] = field(default_factory=list)
    # The post's own lines, with those that are code left empty.
    prose: list[str] = field(default_factory=list)


def read_listing(text: str, post: int) -> Listing:
    lines = as_typed(text)
    listing = Listing(prose=text.split("\n"))
    effort = _Effort(_EFFORT * len(text) + 10_000)
    lead_in: list[str] = []
    index = 0
    while index < len(lines):
        found = _statement_at(lines, index, effort) if _START.match(lines[index]) and effort.left > 0 else None
        if found is None:
            for node in _inline_calls(lines[index]):
                listing.statements.append(Statement(node, post, "\n".join([*lead_in[-2:], lines[index]])))
                lead_in = []
            if lines[index].lstrip().startswith("#") and index and not listing.prose[index - 1].strip():
                listing.prose[index] = ""
            if lines[index].strip(" `"):
                lead_in.append(lines[index])
            index += 1
            continue
        nodes, end, repairs = found
        comments = [line[line.index("#") :] for line in lines[index:end] if "#" in line]
        remarks = "\n".join([*lead_in[-2:], *comments[:1]])
        listing.statements += [Statement(node, post, remarks, repairs) for node in nodes]
        listing.prose[index:end] = [""] * (end - index)
        lead_in, index = [], end
    return listing


@dataclass
class _Effort:
    left: int


def _statement_at(lines: list[str], start: int, effort: _Effort) -> tuple[list[ast.stmt], int, tuple[str, ...]] | None:
    end = _end_of(lines, start, effort)
    chunk = [line[min(indent_of(lines[start]), indent_of(line)) :] for line in lines[start:end]]
    repairs: list[str] = []
    if len(chunk) == 1 and chunk[0].startswith("class "):
        chunk = _reindented(lines, start)
        end = start + len(chunk)
        repairs.append("the code had lost its indentation, which was guessed")
    for _ in range(_MAX_DROPPED_LINES + 1):
        effort.left -= sum(map(len, chunk))
        parsed = _parse(chunk)
        if isinstance(parsed, list):
            code = [node for node in parsed if _is_code(node)]
            return (code, end, tuple(repairs)) if code else None
        if not 0 < parsed < len(chunk) or not chunk[0].startswith(("class ", "def ", "if ", "with ", "@")):
            return None
        if chunk[parsed].strip(" .…"):
            repairs.append(f"a line that is not Python was left out: {chunk[parsed].strip()[:80]}")
        follows_header = chunk[_previous_code_line(chunk, parsed)].split("#")[0].rstrip().endswith(":")
        chunk[parsed] = " " * indent_of(chunk[parsed]) + "pass" if follows_header else ""
    return None


def _end_of(lines: list[str], start: int, effort: _Effort) -> int:
    margin = indent_of(lines[start])
    is_block = bool(re.match(r"\s*(?:@|(?:class|def|for|while|if|with|try)\b)", lines[start]))
    depth, end, unfinished_since = 0, start + 1, start
    in_string = unfinished = False
    for index in range(start, len(lines)):
        line = lines[index]
        effort.left -= len(line) + 1
        if line == "```" or (unfinished and index - unfinished_since > _MAX_CONTINUATION_LINES):
            break
        if not line.strip() or (line.lstrip().startswith("#") and not in_string):
            continue
        belongs = is_block and (indent_of(line) > margin or _SAME_STATEMENT.match(line))
        if index > start and not (unfinished or belongs):
            break
        in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
        bare = "" if in_string else _STRING_OR_COMMENT.sub("", line)
        depth = max(0, depth + sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}")))
        unfinished = depth > 0 or in_string or line.endswith("\\") or line.lstrip().startswith("@")
        unfinished_since = unfinished_since if unfinished else index
        end = index + 1
    return end


def _reindented(lines: list[str], start: int) -> list[str]:
    """A class whose leading spaces a forum has eaten. A block inside a method is taken to be one line."""
    chunk = [lines[start].strip()]
    previous = chunk[0]
    for line in map(str.strip, lines[start + 1 : start + _MAX_CONTINUATION_LINES]):
        is_method = line.startswith("def ") and "(self" in line
        if not line or line.startswith("#"):
            chunk.append("")
            continue
        returned = previous.startswith("        return")
        if not is_method and (returned or previous is chunk[0] or line.startswith(("class ", "```"))):
            break
        nested = previous.startswith(" " * 8) and previous.endswith(":")
        previous = " " * (4 if is_method else 12 if nested else 8) + line
        chunk.append(previous)
    return chunk


def _parse(chunk: list[str]) -> list[ast.stmt] | int:
    """The statements, or the index of the line at fault."""
    places = [index for index, line in enumerate(chunk) if line.strip()]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse("\n".join(chunk[index] for index in places))
    except SyntaxError as error:
        return places[error.lineno - 1] if error.lineno and error.lineno <= len(places) else 0
    except (ValueError, MemoryError, RecursionError):
        return 0
    return tree.body if _is_shallow(tree) else 0


def _is_shallow(tree: ast.AST) -> bool:
    level = [tree]
    for _ in range(_MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return not level


def _is_code(node: ast.stmt) -> bool:
    """`KeyError: 'x'` and `rknn_toolkit==1.3` parse as Python too, and so does a printed tensor."""
    if isinstance(node, ast.AnnAssign):
        return node.value is not None
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Call) and ast.unparse(node.value.func) not in ("tensor", "array")
    return not (isinstance(node, ast.Assign) and _is_toolkit_version(node))


def _is_toolkit_version(node: ast.Assign) -> bool:
    return isinstance(node.value, ast.Constant) and "toolkit" in ast.unparse(node.targets[0]).lower()


def _previous_code_line(chunk: list[str], index: int) -> int:
    written = (place for place in range(index - 1, -1, -1) if chunk[place].strip()[:1] not in ("", "#"))
    return next(written, 0)


def _inline_calls(line: str) -> list[ast.stmt]:
    """Calls named in the middle of a sentence."""
    found: list[ast.stmt] = []
    covered = 0
    for match in _INLINE_CALL.finditer(line[: 20 * _MAX_INLINE]):
        depth = 0
        for end in range(match.end() - 1, min(len(line), match.end() + _MAX_INLINE)):
            depth += (line[end] == "(") - (line[end] == ")")
            if depth == 0:
                parsed = _parse([line[match.start() : end + 1]])
                if isinstance(parsed, list) and match.start() >= covered:
                    found += parsed
                    covered = end
                break
    return found
