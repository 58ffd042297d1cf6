"""Puts SlipCover's probes into a file's code, and writes down the first hit of each.

A hit is appended to a shared file as it happens. So no thread is needed, a forked worker
needs no care, and a process that is killed has lost nothing.
"""

from __future__ import annotations

import ast
import gc
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from json import dumps
from time import time
from types import CodeType, FunctionType

from slipcover import Slipcover
from slipcover.branch import preinstrument

FOLDER = os.environ["WAFP_COVERAGE_DIR"]
# Before Python 3.12, taking probes out means a pass over all objects. That is done when
# one of them has been hit this often. From 3.12 on, each goes away at its first hit.
HITS_UNTIL_REMOVAL = 1000

# The hits whose probes are still in the code, by file.
to_remove: defaultdict[str, set] = defaultdict(set)
on_failure: Callable[[str], None]


def append(name: str, line: str) -> None:
    # A daemon may close all descriptors, so none is kept open.
    try:
        descriptor = os.open(os.path.join(FOLDER, name), os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, line.encode() + b"\n")
        finally:
            os.close(descriptor)
    except OSError as error:
        on_failure(f"a probe cannot write down its hit: {error}")


class FirstHit(set):
    """A probe's first hit does `newly_seen[path].add(line or branch)`, and lets go of the set.

    It does that in C, past any `add` of ours, so the set's end is where we learn of it.
    """

    path: str

    def __del__(self) -> None:
        for hit in self:
            to_remove[self.path].add(hit)
            append(
                "samples", dumps({"ms": time() * 1000, "path": self.path, "hit": hit})
            )


class FirstHits:
    def __getitem__(self, path: str) -> FirstHit:
        hit = FirstHit()
        hit.path = path
        return hit


class Probes(Slipcover):
    def __init__(self) -> None:
        super().__init__(branch=True, d_miss_threshold=HITS_UNTIL_REMOVAL)
        self.newly_seen = FirstHits()
        # The thread that holds the lock at a fork does not exist in the child.
        os.register_at_fork(after_in_child=self.renew_lock)

    def renew_lock(self) -> None:
        self.lock = threading.RLock()

    def deinstrument_seen(self) -> None:
        """SlipCover's own misses decorated functions, and touches other threads' variables."""
        with self.lock:
            paths = set(to_remove)
            for path in paths:
                hits = to_remove.pop(path, set())
                for code in list(self.instrumented[path]):
                    self.deinstrument(code, hits)
            if not self.replace_map:
                return
            for item in gc.get_objects():
                if type(item) is FunctionType and item.__code__.co_filename in paths:
                    item.__code__ = self.replace_map.get(item.__code__, item.__code__)
            self.replace_map.clear()


def interpreter() -> str:
    """Under a server that embeds Python, sys.executable is the server."""
    path = "{}/bin/python{}.{}".format(sys.base_prefix, *sys.version_info)
    return path if os.path.exists(path) else sys.executable


def mark_one_line_functions(tree: ast.Module) -> ast.Module:
    """To coverage.py, a call of `def f(): return 1` is a branch. An `if True` gives it a probe."""
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            is_one_line = node.body[0].lineno == node.lineno
            if is_one_line and ast.get_docstring(node) is None:
                always = ast.If(ast.Constant(True), node.body, [])
                node.body = [ast.copy_location(always, node.body[0])]
    return ast.fix_missing_locations(tree)


probes = Probes()


def instrument(path: str, roots: set[str], fail: Callable[[str], None]) -> CodeType:
    global on_failure
    on_failure = fail
    with open(path, "rb") as file:
        tree = preinstrument(mark_one_line_functions(ast.parse(file.read(), path)))
    code = probes.instrument(compile(tree, path, "exec", dont_inherit=True))
    loaded = {
        "path": path,
        "real_path": os.path.realpath(path),
        "roots": sorted(roots),
        "sys_path": [os.path.abspath(str(folder)) for folder in sys.path],
    }
    append("samples", dumps(loaded))
    append("program.txt", interpreter())
    return code
