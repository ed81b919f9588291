"""Turns figures into Markdown, and judges them against the project's targets."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .timing import Answer, Rounds
from .work import FLOAT, FLOAT_3X3, GROUPS, INTEGER, MIXED, Limits, Work

TARGETS = {INTEGER: (2.0, 1.3), MIXED: (2.0, 1.3), FLOAT: (1.3, 1.0), FLOAT_3X3: (2.0, 1.6)}
"""The least ratio for the geometric mean of a group, and for each of its models."""

ENOUGH_8_BIT_SHARE = 0.75
"""An 8-bit model that gets this share of the limit has met its own target."""

FLAGSHIPS = ["speed/mobilenet_v2_int8", "speed/efficientnet_b0_int8"]
"""XNNPACK is at its best on these, so each must reach 2x, or 60% of the limit."""


@dataclass
class Result:
    name: str
    theirs: Rounds
    ours: Rounds
    work: Work | None = None
    crate: Rounds | str | None = None

    def ratio(self, threads: int) -> float:
        return self.theirs[threads] / self.ours[threads]

    def share(self, threads: int, limits: Limits) -> float:
        least = self.work.least_seconds(limits) if self.work else math.nan
        return least * 1e6 / threads / self.ours[threads]


def row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"


def header(*titles: str) -> str:
    return f"\n{row(*titles)}\n|---|" + "---:|" * (len(titles) - 1)


def figure(value: float) -> str:
    """At least three significant digits, with no exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "-"


def on(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


@dataclass(frozen=True)
class Report:
    peer: str
    threads: Sequence[int]
    limits: Limits
    is_flex: bool
    has_crate: bool

    def columns(self) -> Iterator[tuple[str, Callable[[Result], str]]]:
        def both(
            title: str, key: str | int, unit: float
        ) -> list[tuple[str, Callable[[Result], str]]]:
            return [
                (f"{title}: {self.peer}", lambda it: figure(it.theirs[key] / unit)),
                ("flexlite", lambda it: figure(it.ours[key] / unit)),
            ]

        def timed(count: int) -> Iterator[tuple[str, Callable[[Result], str]]]:
            unit, size = ("µs", 1) if self.is_flex else ("ms", 1e3)
            yield from both(f"{on(count)}, {unit}", count, size)
            yield "Ratio", lambda it: f"{it.ratio(count):.2f}"
            if not self.is_flex:
                yield "Of the limit", lambda it: f"{it.share(count, self.limits):.0%}"
            if self.has_crate:
                yield (
                    "`tflite` crate",
                    lambda it: (
                        figure(it.crate[count] / size)
                        if isinstance(it.crate, Rounds)
                        else str(it.crate)
                    ),
                )

        yield "Model", lambda it: it.name
        if not self.is_flex:
            yield "MMAC", lambda it: figure(it.work.macs / 1e6 if it.work else 0)
        for count in self.threads:
            yield from timed(count)
        yield from both("Load, ms", "load_us", 1e3)
        if self.is_flex:
            yield from both("First result, ms", "first_s", 1e-3)
            yield from both("Peak memory, MiB", "peak_bytes", 1 << 20)
        else:
            yield from both("Arena, KiB", "arena_bytes", 1 << 10)

    def header(self) -> str:
        return header(*(title for title, _ in self.columns()))

    def row(self, result: Result) -> str:
        return row(*(cell(result) for _, cell in self.columns()))

    def summary(self, results: list[Result]) -> Iterator[str]:
        titles = ["Models", "Count", "Threads", "Geometric mean", "Median", "Lowest"]
        yield header(*titles, *([] if self.is_flex else ["Target for the mean", "For each"]))
        for group in ["Flex"] if self.is_flex else GROUPS:
            members = [it for it in results if not it.work or it.work.group == group]
            for count in self.threads if members else []:
                ratios = {it.name: it.ratio(count) for it in members}
                mean = statistics.geometric_mean(ratios.values())
                lowest = min(ratios, key=ratios.__getitem__)
                cells = [group, len(members), count, f"{mean:.2f}"]
                cells += [f"{statistics.median(ratios.values()):.2f}"]
                cells += [f"{ratios[lowest]:.2f} ({lowest})"]
                if not self.is_flex:
                    for_mean, for_each = TARGETS[group]
                    short = [it for it in members if not self.reaches(it, count, for_each)]
                    cells += [f"{for_mean}: {'met' if mean >= for_mean else 'not met'}"]
                    cells += [f"{for_each}: {verdict(short)}"]
                yield row(*cells)
        if not self.is_flex:
            yield f"\n{row('Target', 'Models', 'Verdict')}\n|---|---:|---|"
            for target, members, holds in self.other_targets(results):
                if members:
                    yield row(target, len(members), verdict(it for it in members if not holds(it)))

    def reaches(
        self, result: Result, threads: int, ratio: float, share: float = ENOUGH_8_BIT_SHARE
    ) -> bool:
        layers = result.work.layers.values() if result.work else []
        is_8_bit = all(layer.arithmetic == "8-bit" for layer in layers)
        has_share = is_8_bit and result.share(threads, self.limits) >= share
        return has_share or result.ratio(threads) >= ratio

    def other_targets(
        self, results: list[Result]
    ) -> Iterator[tuple[str, list[Result], Callable[[Result], bool]]]:
        for name in FLAGSHIPS:
            yield (
                f"{name} at 2.0, or 60% of the limit, on each number of threads",
                [it for it in results if it.name == name],
                lambda it: all(self.reaches(it, count, 2.0, 0.6) for count in self.threads),
            )
        yield "Loads no slower", results, lambda it: it.ours["load_us"] <= it.theirs["load_us"]
        yield (
            "No larger arena",
            [it for it in results if not math.isnan(it.theirs["arena_bytes"])],
            lambda it: it.ours["arena_bytes"] <= it.theirs["arena_bytes"],
        )
        if {1, 2} <= set(self.threads):
            large, small = (
                [it for it in results if (it.ours[1] > 1000) == is_large]
                for is_large in (True, False)
            )
            yield "Two threads give 1.7 over 1 ms", large, lambda it: it.ours[1] >= 1.7 * it.ours[2]
            # Rounds of one model differ by about this much.
            yield (
                "Two threads cost under 3% below 1 ms",
                small,
                lambda it: it.ours[2] < 1.03 * it.ours[1],
            )


def verdict(short: Iterable[Result]) -> str:
    names = ", ".join(result.name for result in short)
    return f"not met by {names}" if names else "met"


def steps(profile: Answer, work: Work, limits: Limits, least_share: float) -> Iterator[str]:
    """The nodes that take at least a share of the time, by how much they lose against the limit."""
    nodes: dict[tuple[int, int], list[Answer]] = {}
    for step in profile["steps"]:
        nodes.setdefault((step["subgraph"], step["node"]), []).append(step)
    # A layer with no step of its own was fused into the next.
    parts = {place: Work() for place in nodes}
    for place, layer in work.layers.items():
        if later := [node for node in nodes if node[0] == place[0] and node >= place]:
            parts[min(later)].layers[place] = layer
    times = {place: sum(step["time_us"] for step in own) for place, own in nodes.items()}
    least = {
        it: part.least_seconds(limits) * 1e6 / profile["threads"] for it, part in parts.items()
    }
    total = sum(times.values())
    heavy = [place for place in nodes if times[place] >= least_share * total]

    yield header("Node", "Output", "Kernel", "µs", "Of the time", "MMAC", "Of the limit")
    for place in sorted(heavy, key=lambda place: least[place] - times[place]):
        step, time = max(nodes[place], key=lambda step: step["time_us"]), times[place]
        name = f"{place[1]} {step['op']}" + (f" in subgraph {place[0]}" if place[0] else "")
        kernel = step["kernel"] and f"`{step['kernel']}`"
        share = f"{least[place] / time:.0%}" if least[place] else "-"
        macs = figure(parts[place].macs / 1e6)
        yield row(name, step["shape"], kernel, figure(time), f"{time / total:.1%}", macs, share)
    rest = total - sum(times[place] for place in heavy)
    yield row(
        f"{len(nodes) - len(heavy)} others", "", "", figure(rest), f"{rest / total:.1%}", "", ""
    )
    share = f"{sum(least.values()) / total:.0%}"
    yield row("All", "", "", figure(total), "100%", figure(work.macs / 1e6), share)
