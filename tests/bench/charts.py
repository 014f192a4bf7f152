"""Bar charts as SVG. Each has a background of its own, so it reads the same on light and dark pages."""

import math
import statistics
from argparse import Namespace
from collections.abc import Callable
from html import escape

Groups = dict[str, dict[str, list[float]]]

WIDTH = 760
MARGIN = 20
ROW = 20
GROUP_HEADING = 30
VALUE_ROOM = 70
CHARACTER = 7  # A generous width for one, since a font cannot be measured here.
INK, FAINT_INK, RULE, PAPER = "#1f2328", "#59636e", "#d1d9e0", "#ffffff"
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999"]  # Safe for colour blindness.


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def axis(values: list[float], log: bool) -> tuple[list[float], Callable[[float], float]]:
    """The ticks, and the share of the axis that a value takes."""
    positive = [value for value in values if value > 0] or [1.0]
    if log:
        low = math.ceil(math.log10(min(positive))) - 1
        high = math.log10(max(positive))
        ticks = [10.0**power for power in range(low, math.floor(high) + 1)]
        return ticks, lambda value: (math.log10(max(value, ticks[0])) - low) / (high - low)
    top = max(positive)
    power = 10.0 ** math.floor(math.log10(top / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if top / (power * factor) <= 6)
    return [step * index for index in range(int(top / step) + 1)], lambda value: max(value, 0) / top


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'


def draw(title: str, unit: str, groups: Groups, log: bool) -> str:
    series = list(dict.fromkeys(name for group in groups.values() for name in group))
    ticks, share = axis([value for group in groups.values() for samples in group.values() for value in samples], log)
    left = MARGIN + 8 + CHARACTER * max(map(len, series))

    def place(value: float) -> float:
        return round(left + share(value) * (WIDTH - left - VALUE_ROOM), 1)

    caption = f"{unit}{', on a logarithmic scale' if log else ''}. Bars are medians; whiskers span the samples."
    shapes = [text(MARGIN, 30, title, 'font-size="16" font-weight="600"')]
    shapes.append(text(MARGIN, 49, caption, f'fill="{FAINT_INK}"'))
    y = 54
    for heading, group in groups.items():
        y += GROUP_HEADING
        shapes.append(text(left, y - 7, heading, 'font-weight="600"'))
        shapes += [f'<path d="M{place(tick)} {y}v{ROW * len(group)}" stroke="{RULE}"/>' for tick in ticks]
        for name, samples in group.items():
            median = statistics.median(samples)
            low, high = place(min(samples)), place(max(samples))
            colour = COLOURS[series.index(name) % len(COLOURS)]
            length = max(place(median) - left, 1)
            shapes.append(text(left - 8, y + 14, name, 'text-anchor="end"'))
            shapes.append(f'<rect x="{left}" y="{y + 2}" width="{length:.1f}" height="{ROW - 4}" fill="{colour}"/>')
            if high > low:
                shapes.append(f'<path d="M{low} {y + 6}v8m0 -4H{high}m0 -4v8" fill="none" stroke="{INK}"/>')
            shapes.append(text(high + 6, y + 14, number(median)))
            y += ROW
    for tick in ticks:
        shapes.append(text(place(tick), y + 18, f"{tick:,.10g}", f'text-anchor="middle" fill="{FAINT_INK}"'))
    height = y + 34
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
            f' role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}">',
            f"<title>{escape(title)}</title>",
            f'<rect x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6" fill="{PAPER}" stroke="{RULE}"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def bars(options: Namespace, name: str, title: str, unit: str, groups: Groups, log: bool = False) -> None:
    """Writes NAME.svg into the folder that --charts names, if any. `groups` maps group to series to samples."""
    if options.charts and groups:
        options.charts.mkdir(parents=True, exist_ok=True)
        (options.charts / f"{name}.svg").write_text(draw(title, unit, groups, log), encoding="utf-8")
