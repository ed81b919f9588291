"""Generates conformance cases and records what the oracle gives for them."""

import argparse
import importlib
import math
import sys
from collections import Counter, defaultdict
from pathlib import Path

from . import container
from .case import RECIPES, Case, Recipe
from .dtypes import EVERY_TYPE, DType
from .oracles import NoAnswer, litert
from .serialize import serialize

HERE = Path(__file__).parent
FAMILIES = sorted(path.stem for path in (HERE / "families").glob("[a-z]*.py"))


def record(case: Case) -> bytes:
    """Asks the oracle for the outputs that the case does not carry, and encodes it."""
    model = serialize(case.graphs)
    working = [invoke for invoke in case.invokes if not invoke.fails]
    if any(invoke.outputs is None for invoke in working):
        for invoke, outputs in zip(working, (case.oracle or litert)(case, model), strict=True):
            if invoke.outputs is None:
                invoke.outputs = outputs
    return container.encode(case, model)


def generate(op: str, recipes: list[Recipe], seed: int, scale: float) -> bytes:
    """The encoded cases of one op. Prints how many were kept, and why others were dropped."""
    kept: list[bytes] = []
    working: Counter[str] = Counter()
    dropped: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for recipe in recipes:
        for dtype in recipe.types:
            for number in range(math.ceil(recipe.count * scale)):
                case = Case(recipe, dtype, number, seed)
                try:
                    kept.append(record(case))
                    working[dtype.name] += case.refusal is None
                except NoAnswer as reason:
                    dropped[f"{recipe.build.__name__}: {reason}"[:400]][dtype.name] += 1
    print(f"  {op}: {len(kept)} cases")
    for why, counts in dropped.items():
        print(f"    dropped {', '.join(f'{n} {name}' for name, n in counts.items())} of {why}")
    if lost := {name for counts in dropped.values() for name in counts if not working[name]}:
        print(f"    nothing is left for {', '.join(sorted(lost))}")
    return b"".join(kept) if working.total() else b""


def accepts(recipe: Recipe, dtype: DType, seed: int) -> bool:
    """Whether the oracle runs any of a few cases in this type."""
    for number in range(3):
        try:
            case = Case(recipe, dtype, number, seed)
            if case.refusal is None:
                (case.oracle or litert)(case, serialize(case.graphs))
                return True
        except (NoAnswer, ValueError, TypeError, OverflowError):
            pass  # A recipe may be unable to draw values of a type it was not written for.
    return False


def probe(op: str, recipes: list[Recipe], seed: int) -> None:
    """Prints the types in which the oracle runs the op's first recipe."""
    accepted = [dtype for dtype in EVERY_TYPE if accepts(recipes[0], dtype, seed)]
    covered = {dtype.code for recipe in recipes for dtype in recipe.types}
    missing = [dtype for dtype in accepted if dtype.code not in covered]
    print(f"{op}: accepts {accepted}" + (f"; no cases for {missing}" if missing else ""))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}")
    parser.add_argument("--flex", action="store_true", help="default to the flex_ families instead")
    parser.add_argument("--op", nargs="+", help="only these ops; the others stay as stored")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of cases")
    parser.add_argument("--out", type=Path, help="a folder to use in place of the stored set")
    parser.add_argument("--probe", action="store_true", help="list the types the oracle accepts")
    args = parser.parse_args()
    if unknown := set(args.families) - set(FAMILIES):
        parser.error(f"no such family: {', '.join(sorted(unknown))}")
    if (args.seed, args.scale) != (0, 1) and not (args.out or args.probe):
        parser.error("--seed and --scale need --out")

    without_cases = set(args.op or [])
    for family in args.families or [f for f in FAMILIES if f.startswith("flex_") == args.flex]:
        importlib.import_module(f"{__package__}.families.{family}")
        ops = defaultdict(list)
        for recipe in RECIPES.get(family, []):
            if not args.op or recipe.op in args.op:
                ops[recipe.op].append(recipe)
        without_cases -= set(ops)
        if args.probe:
            for op, recipes in ops.items():
                probe(op, recipes, args.seed)
        elif ops:
            path = (args.out or HERE / "cases") / f"{family}.xz"
            fresh = {op: generate(op, ops[op], args.seed, args.scale) for op in ops}
            without_cases |= {op for op, cases in fresh.items() if not cases}
            others = container.read(path) if args.op and path.exists() else {}
            container.write(path, others | fresh)
            print(f"{family}: {len(others | fresh)} ops in {path.stat().st_size / 1000:.0f} kB")
    if without_cases:
        print(f"error: no working case for {', '.join(sorted(without_cases))}", file=sys.stderr)
    return 1 if without_cases else 0


if __name__ == "__main__":
    sys.exit(main())
