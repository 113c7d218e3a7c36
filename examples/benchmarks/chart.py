"""Draws how many times longer each peer takes than gpugraph."""

import math

PEERS = {
    "TensorFlow 1.15": (["tf1"], "#e69f00"),
    "TensorFlow 2 (better of plain and XLA)": (["tf2", "tf2-xla"], "#0072b2"),
    "jax.jit": (["jax"], "#009e73"),
}
TICKS = (0.5, 1, 2, 5, 10, 20, 50, 100)
LEFT, TOP, WIDTH, BAR, ROW = 110, 56, 560, 10, 40


def across(ratio):
    share = math.log(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + share * WIDTH)


def speedup_chart(times):
    """An SVG of bars on a logarithmic axis, from the microseconds by workload and contender."""
    bottom, title = TOP + ROW * len(times), "Time of a training step, as a multiple of gpugraph's"
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="20" font-size="14">{title}</text>',
    ]
    for tick in TICKS:
        x = across(tick)
        parts.append(f'<path d="M{x} {TOP - 4}V{bottom}" stroke="{"black" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick}\u00d7</text>')
    for x, (peer, (_, colour)) in zip((LEFT, LEFT + 130, LEFT + 400), PEERS.items(), strict=True):
        parts.append(f'<rect x="{x}" y="32" width="{BAR}" height="{BAR}" fill="{colour}"/>')
        parts.append(f'<text x="{x + 15}" y="41">{peer}</text>')
    for row, (workload, results) in enumerate(times.items()):
        parts.append(f'<text x="{LEFT - 10}" y="{TOP + ROW * row + 20}" text-anchor="end">{workload}</text>')
        for place, (names, colour) in enumerate(PEERS.values()):
            ratios = [results[name] / results["gpugraph"] for name in names if results.get(name, math.nan) > 0]
            if ratios:
                (start, end), y = sorted([across(1), across(min(ratios))]), TOP + ROW * row + (BAR + 1) * place
                parts.append(f'<rect x="{start}" y="{y}" width="{end - start}" height="{BAR}" fill="{colour}"/>')
                parts.append(f'<text x="{end + 4}" y="{y + 9}" font-size="10">{min(ratios):.1f}</text>')
    size = f'width="{LEFT + WIDTH + 40}" height="{bottom + 26}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, *parts, "</svg>\n"])
