"""Turns the probes' hits into coverage.py's statements and branches, and prints them as lcov.

It runs after the run, in the service's image, with the service's Python. Its arguments are
the file of hits and the entries of `own`. A record's test name is a Unix time in milliseconds.
"""

from __future__ import annotations

import ast
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

TOOLS = f"python3.{min(sys.version_info.minor, 11)}"
sys.path.insert(0, os.path.join(os.path.dirname(__file__), TOOLS))

from coverage import Coverage
from coverage.exceptions import CoverageException
from coverage.files import find_python_files
from coverage.python import PythonFileReporter
from slipcover.branch import preinstrument

# From one line to another. A negative line leaves the function.
Arc = tuple[int, int]


class Hits:
    """When each probe of one file was first hit, in any process."""

    def __init__(self) -> None:
        self.lines: dict[int, int] = {}
        # By the line of the `if`, loop or `match`, and then by the line that it led to.
        self.jumps: defaultdict[int, dict[int, int]] = defaultdict(dict)

    def add(self, hit: int | list[int], ms: int) -> None:
        times, line = (
            (self.lines, hit) if isinstance(hit, int) else (self.jumps[hit[0]], hit[1])
        )
        times[line] = min(ms, times.get(line, ms))


class Choice(NamedTuple):
    """An `if`, a loop or a `case`, and when its body was first entered and first passed by."""

    line: int
    body: range
    entered: int | None
    passed: int | None
    # The line that comes next if the body is passed by, or 0 at the function's end.
    otherwise: int


def earliest(times: Iterable[int | None]) -> int | None:
    return min((time for time in times if time is not None), default=None)


def span(body: list[ast.stmt]) -> range:
    first = min(
        node.lineno for node in [body[0], *getattr(body[0], "decorator_list", [])]
    )
    return range(first, (body[-1].end_lineno or first) + 1)


def choices(source: str, hits: Hits) -> Iterator[Choice]:
    # SlipCover notes what follows each statement, in a tree that it also changes.
    marked = ast.parse(source)
    pairs = list(zip(ast.walk(ast.parse(source)), ast.walk(marked)))
    preinstrument(marked)
    for node, twin in pairs:
        if isinstance(node, (ast.If, ast.For, ast.AsyncFor, ast.While)):
            tests, after = [(node.lineno, node.body)], node.orelse
        elif type(node).__name__ == "Match":
            cases = node.cases  # type: ignore[attr-defined]
            tests, after = [(case.pattern.lineno, case.body) for case in cases], []
        else:
            continue
        following = after[0] if after else twin.next_node  # type: ignore[attr-defined]
        next_lines = [line for line, _ in tests[1:]] + [getattr(following, "lineno", 0)]
        later = dict(hits.jumps[node.lineno])  # type: ignore[attr-defined]
        for (line, body), otherwise in zip(tests, next_lines):
            entered = later.pop(body[0].lineno, None)
            yield Choice(line, span(body), entered, earliest(later.values()), otherwise)


def statement_times(file: PythonFileReporter, hits: Hits) -> dict[int, int | None]:
    times: dict[int, int | None] = dict.fromkeys(file.lines())
    for line, ms in hits.lines.items():
        for statement in file.translate_lines([line]) & times.keys():
            times[statement] = earliest([times[statement], ms])
    return times


def branch_times(file: PythonFileReporter, hits: Hits) -> dict[Arc, int | None]:
    exits, excluded = file.exit_counts(), file.excluded_lines()
    ends: defaultdict[int, set[int]] = defaultdict(set)
    for start, end in file.arcs():
        if exits.get(start, 0) > 1 and end not in excluded:
            ends[start].add(end)
    if not ends:
        return {}

    def statement(line: int) -> int:
        return min(file.translate_lines([line]))

    # The branches that are no choice are those of a class or a function on one line. They are
    # taken when it is defined, except for the way out of a function, which needs a call.
    tree = ast.parse(file.source())
    functions = {
        statement(node.lineno): node.lineno
        for node in ast.walk(tree)
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
    }
    statements = statement_times(file, hits)
    times: dict[Arc, int | None] = {}
    for start in ends:
        for end in ends[start]:
            if start in functions and end == -start:
                times[start, end] = hits.jumps[functions[start]].get(functions[start])
            else:
                times[start, end] = statements.get(start)

    for choice in choices(file.source(), hits):
        start = statement(choice.line)
        for end in ends.get(start, ()):
            if statement(choice.body.start) != start:
                enters = end in choice.body
            elif choice.otherwise:
                # As in `if done: return`, the body has no line of its own.
                enters = end != statement(choice.otherwise)
            else:
                enters = end > 0
            times[start, end] = choice.entered if enters else choice.passed
    # To coverage.py, the branches of a line marked `pragma: no branch` are always taken.
    for start in file.no_branch_lines() & ends.keys():
        times.update({(start, end): 0 for end in ends[start]})
    return times


def records(path: str, file: PythonFileReporter, hits: Hits) -> Iterator[str]:
    points = [(f"DA:{line}", ms) for line, ms in statement_times(file, hits).items()]
    for (start, end), ms in branch_times(file, hits).items():
        points.append((f"BRDA:{start},0,{end}", ms))
    by_time = defaultdict(list)
    for point, ms in points:
        by_time[ms or 0].append(f"{point},{int(ms is not None)}\n")
    for ms, lines in by_time.items():
        yield f"TN:{ms}\nSF:{path}\n{''.join(lines)}end_of_record\n"


def find_unloaded(name: str, sys_path: list[str]) -> list[str]:
    """Where a module or package is that the service may never have imported."""
    stems = [os.path.join(folder, *name.split(".")) for folder in sys_path]
    places = [stem + ending for stem in stems for ending in ("/__init__.py", ".py")]
    found = [os.path.realpath(place) for place in places if os.path.isfile(place)]
    return [place.removesuffix("/__init__.py") for place in found[:1]]


def python_files(root: str) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for path in find_python_files(root, include_namespace_packages=True):
        below = path[len(root) :]
        if "-packages/" not in below and "/." not in below:
            yield os.path.realpath(path)


def main(samples: str, own: list[str]) -> None:
    loaded: dict[str, Hits] = {}
    real_paths: dict[str, str] = {}
    roots: set[str] = set()
    sys_path: list[str] = []
    with open(samples, encoding="utf-8") as lines:
        for sample in map(json.loads, lines):
            if "hit" in sample:
                loaded[real_paths[sample["path"]]].add(sample["hit"], int(sample["ms"]))
            else:
                real_paths[sample["path"]] = sample["real_path"]
                loaded.setdefault(sample["real_path"], Hits())
                roots.update(sample["roots"])
                sys_path = sample["sys_path"]
    for name in own:
        stem = "/" + name.replace(".", "/")
        if "/" not in name and not any(
            root.endswith((stem, stem + ".py")) for root in roots
        ):
            roots.update(find_unloaded(name, sys_path))

    coverage = Coverage(config_file=False, data_file=None)
    output: list[str] = []
    for path in sorted(
        {path for root in roots for path in python_files(root)} | set(loaded)
    ):
        try:
            output += records(
                path, PythonFileReporter(path, coverage), loaded.get(path, Hits())
            )
        except CoverageException as error:
            # A file that never ran may be a template, or be meant for another Python.
            if path in loaded:
                sys.exit(
                    f"coverage.py cannot read {path} in the service's image: {error}"
                )
    sys.stdout.buffer.write("".join(output).encode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
