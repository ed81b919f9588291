"""Writes pages with `flexlite bench --compare --report`, and checks them in a real browser."""

import argparse
import json
import shlex
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
SCREENS = {"phone": 360, "desktop": 1280}
MARKUP = "\"'><img src=x onerror=alert(1)></style>&lt;"
RELU = "y[i] = x[i] < 0 ? 0 : x[i];"
FAULTS = {"CRASH": "abort();", "HANG": "pause();", "WRONG": "y[i] = x[i];"}
BALLAST = 64 << 20
# Makes loading a faulty plugin cost memory, which no other device may be charged for.
HEAVY = f"__attribute__((constructor)) void grow(void) {{ memset(sbrk({BALLAST}), 1, {BALLAST}); }}"


def with_markup(folder: Path) -> Path:
    """The demo model, with markup in the names of its file and of its output."""
    data = (ROOT / "examples/demo/model.tflite").read_bytes()
    name = b"StatefulPartitionedCall"
    assert name in data
    path = folder / (MARKUP.replace("/", "") + ".tflite")
    path.write_bytes(data.replace(name, b"\"'></b><img src=x>\x1b[2J".ljust(len(name))))
    return path


def build_plugins(folder: Path) -> None:
    """The example plugin in C, and copies of it that go wrong, each in a folder of its kind."""
    source = (ROOT / "examples/plugins/minimal.c").read_text()
    assert RELU in source and "The host's heap" in source
    source = source.replace("The host's heap", "<img src=x> (software)")
    for kind, statement in {"MINI": RELU, **FAULTS}.items():
        library = folder / ("sound" if kind == "MINI" else "faulty") / f"lib{kind}.so"
        library.parent.mkdir(exist_ok=True)
        line = ["cc", "-shared", "-fPIC", "-include", "unistd.h", "-I", ROOT / "device/abi/include"]
        text = source.replace('"MINI', f'"{kind}').replace(RELU, statement)
        text += HEAVY if kind in FAULTS else ""
        subprocess.run([*line, "-o", library, "-xc", "-"], input=text, text=True, check=True)
    (folder / "faulty/libEMPTY.so").touch()


def compare(command: list[str], model: Path, page: Path, flags: list[Any], status: int = 0) -> Any:
    inputs = sorted(model.parent.glob("case0/input_*.npy"), key=lambda it: int(it.stem[6:]))
    line = [*command, "bench", model, "--compare", "--json", "--report", page, "--runs=3"]
    line += ["--warmup=0", *flags, *(f"--input={file}" for file in inputs)]
    done = subprocess.run(line, capture_output=True, timeout=1200)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def check_faults(found: Any) -> None:
    """Each fault is reported, and stops nothing else."""
    named = {
        Path(it["name"]).name.removesuffix(" (software)"): it for it in found["configurations"]
    }
    assert "crashed" in named["CRASH:0"]["error"]
    assert "did not finish" in named["HANG:0"]["error"]
    assert "libEMPTY.so" in named["libEMPTY.so"]["error"]
    sound, wrong = named["MINI:0"], named["WRONG:0"]
    assert sound["largest_difference"] < 1e-5 and wrong["largest_difference"] > 1e-3
    assert abs(wrong["peak_rss_bytes"] - sound["peak_rss_bytes"] - BALLAST) < BALLAST / 4
    assert sound["op_counts"]["device"] and sound["device"]["is_software"]
    assert sound["to_device_bytes"] == sound["to_host_bytes"] > 0
    assert all(op["reason"] for op in sound["ops"] if op["place"] not in ("device", "folded"))


def check_contents(page: Page, found: Any) -> None:
    """The page says what the JSON does."""
    assert page.inner_text("h1") == found["model"]
    assert page.inner_text(".verdict") == found["verdict"]
    needs_delegate = "cannot run without the Flex delegate" in page.inner_text("header")
    assert needs_delegate == bool(found["needs_delegate_for"])
    assert page.locator("script, img, link, iframe, [src], [onerror]").count() == 0

    configurations = [it for it in found["configurations"] if not it["error"]]
    failures = page.locator(".failure", has_text=" failed: ")
    assert failures.count() == len(found["configurations"]) - len(configurations)
    if any(it["name"].startswith("WRONG") for it in configurations):
        assert "WRONG:0 (software) gives other results" in page.inner_text("header")
    assert page.locator(".card h3").all_inner_texts() == [it["name"] for it in configurations]
    bars = page.locator(".chart").first.locator(".bar i:not(.whisker)")
    widths = bars.evaluate_all("all => all.map(it => it.getBoundingClientRect().width)")
    scale = max(widths) / max(it["median_us"] for it in configurations)
    graphs = page.locator("details").all()
    for configuration, width, graph in zip(configurations, widths, graphs, strict=True):
        assert abs(width - max(2, scale * configuration["median_us"])) < 1.5, "a bar's length"
        is_software = (configuration["device"] or {}).get("is_software", False)
        assert ("(software)" in graph.locator("summary").inner_text()) == is_software
        rows = graph.locator(".piece p:not(.port, .folded)").evaluate_all(
            """all => all.map(row => [
                row.className, +row.querySelector('small').innerText,
                row.querySelector('b').innerText, !!row.querySelector('sup')])"""
        )
        ops = [op for op in configuration["ops"] if op["place"] != "folded"]
        expected = Counter((op["place"], op["node"], op["op"], bool(op["reason"])) for op in ops)
        assert Counter(map(tuple, rows)) == expected, "the graph's ops"
        text = graph.text_content() or ""
        assert all(reason in text for reason in {op["reason"] for op in ops} - {None})


def check_page(browser: Browser, file: Path, found: Any, pictures: Path | None) -> None:
    context = browser.new_context(java_script_enabled=False)
    page, requests = context.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    for closed in reversed(page.locator("details:not([open]) > summary").all()):
        closed.click(force=True)
    check_contents(page, found)
    backgrounds = set()
    for screen, width in SCREENS.items():
        page.set_viewport_size({"width": width, "height": 900})
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            faults = page.evaluate((HERE / "legibility.js").read_text())
            assert not faults, f"{screen}, {scheme}: {faults[:5]}"
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            if pictures:
                page.screenshot(
                    path=pictures / f"{file.stem}-{screen}-{scheme}.png", full_page=True
                )
    assert len(backgrounds) == 2, "light and dark look the same"
    assert requests == [file.as_uri()], requests
    context.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", type=Path, nargs="*", help="besides the two that are always checked")
    add("--command", type=shlex.split, default=["target/release/flexlite"])
    add("--flags", type=shlex.split, default=[], help="for flexlite, as in --flags=--threads=1")
    add("--pictures", type=Path, metavar="DIR", help="keep screenshots here")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or parser.error("there is no chromium on the PATH")
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        browser, folder = (
            playwright.chromium.launch(executable_path=chromium, args=QUIET),
            Path(name),
        )
        build_plugins(folder)

        def check(name: str, model: Path, *flags: object, status: int = 0) -> Any:
            file, sound = folder / f"{name}.html", f"--plugins={folder}/sound"
            found = compare(args.command, model, file, [sound, *flags, *args.flags], status)
            print(f"{name}: {', '.join(it['name'] for it in found['configurations'])}", flush=True)
            check_page(browser, file, found, args.pictures)
            return found

        check("markup", with_markup(folder))
        flags = [f"--plugins={folder}/faulty", "--time-limit=10"]
        check_faults(check("faults", ROOT / "tests/models/all_flex_cnn.tflite", *flags, status=1))
        for model in args.models:
            check(model.parent.name, model)


if __name__ == "__main__":
    main()
