"""The chart that `--chart` writes: one bar for each ratio of the `documents` table."""

from html import escape

from method import MEAN, Row

_LEFT, _WIDTH, _ROW, _TOP = 190, 470, 20, 44
_TITLE = "Tokenizer.encode/3 from Elixir, as a multiple of tokenizers 0.21.1 in process"


def svg(rows: list[Row]) -> str:
    header, *others = rows
    body = [row for row in others if row[0] != MEAN]
    column = header.index("Ratio")
    ratios = [float(row[column].removesuffix("x")) for row in body]
    scale, height = _WIDTH / max(*ratios, 1), _TOP + _ROW * len(body) + 24
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="12" y="24" font-weight="bold">{_TITLE}</text>',
    ]
    for index, (row, ratio) in enumerate(zip(body, ratios, strict=True)):
        y, width = _TOP + _ROW * index, round(ratio * scale)
        label = escape(", ".join(row[:2]))
        parts += [
            f'<text x="{_LEFT - 8}" y="{y + 12}" text-anchor="end">{label}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{width}" height="15" fill="#5b3f8c"/>',
            f'<text x="{_LEFT + width + 6}" y="{y + 12}">{row[column]}</text>',
        ]
    x = _LEFT + round(scale)
    parts += [
        f'<line x1="{x}" x2="{x}" y1="{_TOP - 4}" y2="{height - 22}" stroke="orange"/>',
        f'<text x="{x}" y="{height - 8}" text-anchor="middle">1x</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
