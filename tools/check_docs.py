"""Checks the links of every Markdown page, and runs or accounts for each of its blocks of code.

CONTRIBUTING.md describes the comments that mark a block.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FENCE = re.compile(
    r"^(?:<!-- (?P<mark>[^\n]*) -->\n)?```(?P<language>[^\n]*)\n(?P<code>.*?)^```$", re.M | re.S
)
MARK = re.compile(r"(excerpt of|covered by|saved as|not run:) (.+)")
SECONDS_FOR_A_BLOCK = 60


class Fault(Exception):
    """What is wrong with a block."""


@dataclass(frozen=True)
class Block:
    line: int
    mark: str | None
    language: str
    code: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path, text = path, (ROOT / path).read_text()
        self.blocks = [
            Block(line_at(text, it.start("language")), it["mark"], it["language"], it["code"])
            for it in FENCE.finditer(text)
        ]
        self.prose = FENCE.sub(lambda it: "\n" * it[0].count("\n"), text)

    def anchors(self) -> set[str]:
        """The names that GitHub gives to its headings."""
        titles = re.findall(r"^#+ (.*)", self.prose, re.M)
        counts = Counter(re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in titles)
        return {f"{name}-{n}" if n else name for name in counts for n in range(counts[name])}


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def faults_in_prose(page: Page, files: set[Path]) -> Iterator[tuple[int, str]]:
    for found in re.finditer(r"(?<=\n\n)(?: {4}|\t)\S|^ *(?:```|~~~)", page.prose, re.M):
        yield line_at(page.prose, found.start()), "code needs a fence of ``` at the margin"
    prose = re.sub(r"`[^`\n]*`", "", page.prose)
    for link in re.finditer(r"\]\((?![a-z]+:)([^)#]*)#?([^)]*)\)", prose):
        line, (name, anchor) = line_at(prose, link.start()), link.groups()
        target = Path(os.path.normpath(page.path.parent / name)) if name else page.path
        if not any(file.is_relative_to(target) for file in files):
            yield line, f"there is no {target}"
        elif anchor and (target.suffix != ".md" or anchor not in Page(target).anchors()):
            yield line, f"{target} has no heading #{anchor}"


def expect_in_order(wanted: list[str], lines: list[str], where: str) -> None:
    """Each wanted line must be among the lines, apart from spacing. `...` stands for any text."""
    rest = (" ".join(line.split()) for line in lines)
    for line in filter(str.strip, wanted):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
        if pattern != ".*" and not any(re.fullmatch(pattern, it) for it in rest):
            raise Fault(f"{where} lacks this line, or has it earlier: {line.strip()}")


def run(command: list[str], folder: Path) -> str:
    done = subprocess.run(
        ["timeout", str(SECONDS_FOR_A_BLOCK), *command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        raise Fault(f"it ended with status {done.returncode}:\n{done.stdout}")
    return done.stdout


def run_shell(script: str, folder: Path) -> str:
    return run(["bash", "-euo", "pipefail", "-c", script], folder)


def check_marked(block: Block, folder: Path) -> str:
    mark = MARK.fullmatch(block.mark or "")
    if not mark:
        raise Fault(f"unknown mark: {block.mark}")
    kind, argument = mark.groups()
    if kind == "saved as":
        (folder / argument).write_text(block.code)
    elif kind == "covered by" and not (ROOT / argument.removesuffix(" --full")).is_file():
        raise Fault(f"there is no {argument}")
    elif kind == "excerpt of":
        lines = (ROOT / argument).read_text().splitlines()
        # A line may be one of an example in a crate's own docs.
        lines = [each for line in lines for each in (line, line.removeprefix("//!"))]
        expect_in_order(block.code.splitlines(), lines, argument)
    return kind.rstrip(":")


def check(block: Block, page: Page, folder: Path) -> str:
    """Tells how the block was dealt with."""
    if block.mark is not None:
        return check_marked(block, folder)
    match block.language:
        case "text":
            return "text"
        case "rust" | "rust,no_run":
            if f'include_str!("../{page.path}")' not in (ROOT / "src/lib.rs").read_text():
                raise Fault("src/lib.rs does not take this page's doctests")
            return "doctest"
        case "sh":
            run_shell(block.code, folder)
        case "python":
            run([sys.executable, "-c", block.code], folder)
        case "console":
            lines = block.code.splitlines()
            output = run_shell("\n".join(it[2:] for it in lines if it.startswith("$ ")), folder)
            shown = [it for it in lines if not it.startswith("$ ")]
            expect_in_order(shown, output.splitlines(), f"the output\n{output}")
        case _:
            raise Fault(f"a block of {block.language or 'no language'} needs a mark")
    return "run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="a folder of the files that examples name")
    parser.add_argument("pages", type=Path, nargs="*", help="only these pages")
    args = parser.parse_args()
    listed = run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], ROOT)
    files = {Path(name) for name in listed.split("\0") if (ROOT / name).is_file()}
    tally, faults = Counter[str](), 0
    for page in map(Page, args.pages or sorted(it for it in files if it.suffix == ".md")):
        found = list(faults_in_prose(page, files))
        # Examples may write anywhere in the checkout, so each page has a copy.
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(shutil.copytree(args.samples, Path(scratch, "flexlite")))
            for file in files:
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / file, folder / file)
            for block in page.blocks:
                try:
                    tally[check(block, page, folder)] += 1
                except (Fault, OSError) as fault:
                    found.append((block.line, str(fault)))
        for line, message in sorted(found):
            print(f"{page.path}:{line}: {message}", flush=True)
        faults += len(found)
    print("blocks:", ", ".join(f"{kind} {count}" for kind, count in tally.most_common()))
    sys.exit(f"faults: {faults}" if faults else 0)


if __name__ == "__main__":
    main()
