"""Python imports this as it starts. It gives the service's own files to wafp_probes.

A process that loads none of them, such as a health check, imports nothing more.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType

HERE = os.path.dirname(os.path.abspath(__file__))
KIT = os.path.dirname(HERE)
OWN = [name for name in os.environ.get("WAFP_COVERAGE_OWN", "").split(":") if name]
# An entry of `own` is a path, or else the name of a module or a package.
PATHS = [name for name in OWN if "/" in name or name == "." or name.endswith(".py")]
NAMES = [name for name in OWN if name not in PATHS]

# The files and folders of the service's own code, as far as they are known yet.
roots = {os.path.realpath(path) for path in PATHS}
plain_get_code = SourceFileLoader.get_code


def is_own(module: str, path: str) -> bool:
    for name in NAMES:
        if module == name or module.startswith(name + "."):
            root = os.path.dirname(path) if path.endswith("/__init__.py") else path
            for _ in range(module.count(".") - name.count(".")):
                root = os.path.dirname(root)
            roots.add(root)
    return any(
        path == root
        or (path.startswith(root + "/") and "-packages/" not in path[len(root) :])
        for root in roots
    )


def fail(reason: str) -> None:
    """Makes the run's coverage unknown."""
    path = os.path.join(os.environ["WAFP_COVERAGE_DIR"], "failure.txt")
    try:
        with open(path, "w", encoding="utf-8", errors="replace") as file:
            file.write(reason)
    except OSError:
        # This needs neither a free file descriptor nor room on the disk.
        if os.path.exists(path):
            os.unlink(path)


def import_probes() -> None:
    tools = f"python3.{min(sys.version_info.minor, 11)}"
    folders = [KIT, os.path.join(KIT, tools)]
    sys.path[:0] = folders
    try:
        __import__("wafp_probes")
    finally:
        for folder in folders:
            sys.path.remove(folder)


def get_code(loader: SourceFileLoader, module: str) -> CodeType | None:
    code = plain_get_code(loader, module)
    path = os.path.realpath(loader.path)
    if not is_own(module, path):
        return code
    try:
        import_probes()
        return sys.modules["wafp_probes"].instrument(loader.path, roots, fail)
    except Exception as error:  # noqa: BLE001  The service must run whatever we lack.
        version = sys.version.split()[0]
        fail(f"Python {version} cannot put probes into {path}: {error!r}")
        return code


class Script(SourceFileLoader):
    """The script of `python script.py`, which Python would run without any loader.

    If a path hook takes the script's path, Python treats it as a folder instead, and runs
    the module `__main__` that it finds there.
    """

    # Undoes what running a module does otherwise than running a script.
    START = "__spec__ = __package__ = __cached__ = None; exec(__loader__.start())"

    def find_spec(self, module: str, target: object = None) -> ModuleSpec | None:
        if module != "__main__":
            return None
        spec = ModuleSpec(module, self, origin=self.path)
        spec.has_location = True
        return spec

    def get_code(self, module: str | None) -> CodeType:
        return compile(self.START, "<string>", "exec")

    def start(self) -> CodeType | None:
        sys.path[0] = os.path.dirname(os.path.realpath(self.path))
        return get_code(SourceFileLoader(self.name, self.path), self.name)


def take_script(path: str) -> None:
    name = os.path.splitext(os.path.basename(path))[0]
    if not os.path.isfile(path) or not is_own(name, os.path.realpath(path)):
        return

    def hook(asked: str) -> Script:
        if os.path.abspath(asked) != os.path.abspath(path):
            raise ImportError
        return Script(name, asked)

    sys.path_hooks.insert(0, hook)  # type: ignore[arg-type]


def import_hidden_sitecustomize() -> None:
    """Runs the service's own sitecustomize, which this one stands in front of."""
    sys.path[:] = [folder for folder in sys.path if folder != HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
if getattr(sys, "argv", None):
    take_script(sys.argv[0])
import_hidden_sitecustomize()
