#!/usr/bin/env python3
"""Draw docs/performance.svg from the first table of docs/performance.md."""

import math
from html import escape
from itertools import dropwhile, takewhile
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"
LABELS, PER_DOUBLING, ROW, MARGIN = 300, 100, 22, 44
# Start-up is far off the scale, and OpenSearch's memory is that of a fixed heap.
LEFT_OUT = ("**", "Start", "Memory")


def ratios(page: str) -> dict[str, list[float]]:
    """The ratio on each seed, by the row's name without its unit."""
    lines = dropwhile(lambda line: not line.startswith("|"), page.splitlines())
    table = takewhile(lambda line: line.startswith("|"), lines)
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in table][2:]
    return {
        name.rpartition(",")[0].replace("`", ""): [float(it) for it in ratio.split(",")]
        for name, _, _, ratio, *_ in rows
        if not name.startswith(LEFT_OUT)
    }


def place(ratio: float) -> int:
    return LABELS + round(PER_DOUBLING * math.log2(ratio))


def text(x: int, y: int, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(rows: dict[str, list[float]]) -> str:
    doublings = math.ceil(math.log2(max(map(max, rows.values()))))
    width, bottom = place(2**doublings) + MARGIN, MARGIN + ROW * len(rows)
    title = "Times better than OpenSearch 3.5 on one node, with a bar for each seed"
    parts = ['<rect width="100%" height="100%" fill="white"/>', text(16, 26, title, "start")]
    for ratio in (2**power for power in range(doublings + 1)):
        parts.append(f'<path d="M{place(ratio)} {MARGIN}V{bottom}" stroke="#ccc"/>')
        parts.append(text(place(ratio), bottom + 18, f"{ratio}×", "middle"))
    for number, (name, seeds) in enumerate(rows.items()):
        top = MARGIN + ROW * number
        parts.append(text(LABELS - 16, top + 15, name, "end"))
        for y, ratio, colour in zip((7, 15), seeds, ("#1f5f8b", "#7fb2d6"), strict=True):
            bar = f"M{LABELS} {top + y}H{place(ratio)}"
            parts.append(f'<path d="{bar}" stroke="{colour}" stroke-width="7"/>')
    size = f'width="{width}" height="{bottom + 30}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


if __name__ == "__main__":
    chart = draw(ratios(PAGE.read_text(encoding="utf-8")))
    PAGE.with_suffix(".svg").write_text(chart, encoding="utf-8")
