"""Runs clang-tidy on each source or folder that the build compiles, unless the same content has passed before."""

import argparse
import functools
import hashlib
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
# Each instruction set compiles the same lines again, so one is enough to check.
ARGUMENTS = ["--quiet", "--extra-arg=-DHWY_COMPILE_ONLY_STATIC", "--extra-arg=-Wno-unknown-warning-option"]


@functools.cache
def own_includes(path: Path) -> list[Path]:
    return [ROOT / name for name in INCLUDE.findall(path.read_text()) if (ROOT / name).is_file()]


def with_headers(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        files += [header for header in own_includes(file) if header not in files]
    return files


def fingerprint(source: Path, command: str, tool: str) -> str:
    """The same in any checkout."""
    parts = [tool, command, *(file.read_text() for file in with_headers(source))]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check(source: Path, build: Path, stamp: Path) -> bool:
    result = subprocess.run(
        ["clang-tidy", "-p", build, *ARGUMENTS, source], capture_output=True, text=True, check=False
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("cache", type=Path, help="where passes are remembered")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)

    version = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()[0]
    tool = "\0".join([version, *ARGUMENTS, (ROOT / ".clang-tidy").read_text()])
    stamps = {}
    for entry in json.loads((args.build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        # Debian's clang-tidy cannot read nvcc's commands. The kernels' bodies are checked through the tests' double.
        if source.suffix != ".cu":
            stamps[source] = args.cache / fingerprint(source, entry["command"], tool)

    changed = [source for source, stamp in stamps.items() if not stamp.exists()]
    print(f"clang-tidy: checking {len(changed)} of {len(stamps)} sources", flush=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = list(pool.map(lambda source: check(source, args.build, stamps[source]), changed))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
