"""Draws the manual's pictures: the demo's screen in tmux, as SVG. Its argument is their folder."""

import html
import re
import sys
from pathlib import Path

from harness import Case

COLUMNS, ROWS = 124, 24
WIDTH, HEIGHT, MARGIN = 9, 18, 10
PAPER, INK = "#1c1c1c", "#d0d0d0"
FIRST_COLOURS = ("1c1c1c d75f5f 87d787 d7d75f 5f87d7 d787d7 5fd7d7 d0d0d0 "
                 "808080 ff8787 afffaf ffff87 87afff ffafff 87ffff ffffff")


def colour(number):
    if number < 16:
        return "#" + FIRST_COLOURS.split()[number]
    if number >= 232:
        return "#" + f"{8 + (number - 232) * 10:02x}" * 3
    steps = (number - 16) // 36, (number - 16) // 6 % 6, (number - 16) % 6
    return "#" + "".join(f"{step and 55 + step * 40:02x}" for step in steps)


def restyle(style, codes):
    codes = iter(int(code or 0) for code in codes.split(";"))
    for code in codes:
        if code == 0:
            style = {}
        elif code in (1, 2, 7):
            style = style | {code: True}
        elif code in (38, 48):
            style = style | {code: colour((next(codes), next(codes))[1])}
        elif code in (39, 49):
            style = style | {code - 1: None}
        elif code // 10 in (3, 4, 9, 10):
            style = style | {38 if code // 10 in (3, 9) else 48: colour(code % 10 + 8 * (code >= 90))}
    return style


def shapes(screen):
    """Each word has its own place and width, so that any font will do."""
    style = {}
    for row, line in enumerate(screen.splitlines()):
        column, top = 0, MARGIN + row * HEIGHT
        for codes, text in re.findall(r"(?:\x1b\[([\d;]*)m)|([^\x1b]+)", line):
            if not text:
                style = restyle(style, codes)
                continue
            ink, paper = style.get(38) or INK, style.get(48) or PAPER
            ink, paper = (paper, ink) if style.get(7) else (ink, paper)
            if paper != PAPER:
                yield (f'<rect x="{MARGIN + column * WIDTH}" y="{top}" width="{len(text) * WIDTH}" '
                       f'height="{HEIGHT}" fill="{paper}"/>')
            more = ' font-weight="bold"' * style.get(1, 0) + ' opacity=".6"' * style.get(2, 0)
            for word in re.finditer(r"\S+(?: \S+)*", text):
                yield (f'<text x="{MARGIN + (column + word.start()) * WIDTH}" y="{top + 14}" '
                       f'fill="{ink}"{more} textLength="{len(word[0]) * WIDTH}">{html.escape(word[0])}'
                       "</text>")
            column += len(text)


def save(terminal, path):
    width, height = COLUMNS * WIDTH + 2 * MARGIN, ROWS * HEIGHT + 2 * MARGIN
    path.write_text("\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" '
        'font-size="15">',
        f'<rect width="100%" height="100%" rx="6" fill="{PAPER}"/>',
        *shapes(terminal.screen("-eN")), "</svg>\n"]))


case, folder = Case(), Path(sys.argv[1])
try:
    case.setUp()
    demo = case.terminal("paddock demo", COLUMNS, ROWS)
    demo.expect("1 question", "1 error", "1 WAITING", "part 20 of", "? help")
    save(demo, folder / "dashboard.svg")
    demo.press("a")
    demo.expect("OUTSIDE THE SANDBOX")
    demo.expect("part 24 of")
    save(demo, folder / "request.svg")
    demo.press("Escape")
    demo.expect_no("OUTSIDE THE SANDBOX")
    demo.press("q")
    demo.expect("[exit 0]")
finally:
    case.doCleanups()
