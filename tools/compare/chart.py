"""Draws Limber's lead on each model as an SVG bar chart."""

from collections.abc import Mapping
from html import escape

WIDTH = 640
LEFT = 130
ROW = 24
TOP = 34


def draw_leads(title: str, leads: Mapping[str, float]) -> str:
    scale = (WIDTH - LEFT - 60) / max(1, *leads.values())
    bottom = TOP + ROW * len(leads)
    shapes = [f'<text x="10" y="20" font-weight="bold">{escape(title)}</text>']
    for row, (name, lead) in enumerate(leads.items()):
        y, length = TOP + ROW * row, round(lead * scale)
        shapes += [
            f'<text x="{LEFT - 8}" y="{y + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{y + 2}" width="{length}" height="{ROW - 6}" fill="#3a7ca5"/>',
            f'<text x="{LEFT + length + 6}" y="{y + 15}">{lead:.2f}</text>',
        ]
    level = round(LEFT + scale)
    shapes += [
        f'<path d="M{level} {TOP}V{bottom}" stroke="#c33" stroke-dasharray="4 3"/>',
        f'<text x="{level}" y="{bottom + 14}" text-anchor="middle" fill="#c33">equal speed</text>',
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 24}"'
            ' font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
