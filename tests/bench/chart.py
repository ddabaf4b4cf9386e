"""A bar chart as SVG."""


def write_chart(path, title, seconds):
    scale = 400 / max(seconds.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{50 + 32 * len(seconds)}" '
        'font-family="sans-serif" font-size="14" fill="#1b1f23">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="12" y="24" font-weight="bold">{title}</text>',
    ]
    for row, (way, value) in enumerate(seconds.items()):
        top, colour = 42 + 32 * row, "#1a7f37" if way.startswith("ours") else "#8c959f"
        parts += [
            f'<text x="140" y="{top + 16}" text-anchor="end">{way}</text>',
            f'<rect x="150" y="{top}" width="{value * scale:.0f}" height="22" fill="{colour}"/>',
            f'<text x="{158 + value * scale:.0f}" y="{top + 16}">{value:.1f}</text>',
        ]
    path.write_text("\n".join([*parts, "</svg>\n"]))
