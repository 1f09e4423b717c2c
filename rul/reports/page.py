"""The self-contained HTML page that every report fills with its sections, and the formatting of numbers."""

import base64
import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
from jinja2 import Environment, PackageLoader

from rul.core.io.atomic import write_atomically
from rul.core.verdict import Verdict

if TYPE_CHECKING:  # importing matplotlib is slow, and some pages have no figures
    from matplotlib.figure import Figure

_MAX_RIGHT_ALIGNED_LENGTH = 24  # characters; a column with longer text is aligned left

# A string is a paragraph, and a list of strings is a bullet list. All text is escaped.
Block: TypeAlias = "str | list[str] | pd.DataFrame | Figure | Fragment"


@dataclass(frozen=True)
class Card:
    """A key value at the top of a page. `tone` selects its color: "", "good", "warn" or "bad"."""

    label: str
    value: str
    detail: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Banner:
    """The conclusion at the top of a page that has no model verdict. `tone` is that of a `Card`."""

    tone: str
    heading: str
    reason: str


@dataclass(frozen=True)
class Fragment:
    """A block that the file `template` in templates/ renders from `content`."""

    template: str
    content: Any


@dataclass(frozen=True)
class Section:
    """A `title` and the `blocks` below it."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """The content of a report. If `simulated`, the page warns that the data is not real."""

    title: str
    introduction: str
    sections: Sequence[Section]
    cards: Sequence[Card] = ()
    simulated: bool = False
    verdict: Verdict | Banner | None = None

    @property
    def figures(self) -> list[tuple[str, Any]]:
        """Every matplotlib figure, with the title of its section."""
        return [(section.title, block) for section in self.sections for block in section.blocks if _is_figure(block)]

    def write(self, path: Path) -> None:
        """Render the page, and write it to `path` atomically."""
        environment = Environment(loader=PackageLoader("rul.reports"), autoescape=True, trim_blocks=True)
        environment.filters |= {"data_url": _encode_figure, "cell": format_cell, "text_columns": _find_text_columns}
        environment.tests |= {
            "figure": _is_figure,
            "fragment": lambda block: isinstance(block, Fragment),
            "table": lambda block: isinstance(block, pd.DataFrame),
        }
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(environment.get_template("page.html").render(page=self), encoding="utf-8")


def format_cell(value: Any) -> str:
    """Format `value` for a table: a number with three or four significant digits, and a missing value as a dash."""
    if pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    magnitude = abs(float(value))
    if magnitude >= 1e9 or 0 < magnitude < 1e-3:
        return f"{value:.3g}"
    if isinstance(value, Integral) or magnitude >= 1000 or magnitude == 0:
        return f"{float(value):,.0f}"
    decimal_count = max(2 - math.floor(math.log10(magnitude)), 2 if magnitude < 100 else 1)
    return f"{value:.{decimal_count}f}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage with one decimal, and a missing value as a dash."""
    return format_cell(fraction) if pd.isna(fraction) else f"{fraction:.1%}"


def _find_text_columns(table: pd.DataFrame) -> list[bool]:
    return [
        any(isinstance(value, str) and len(value) > _MAX_RIGHT_ALIGNED_LENGTH for value in column)
        for _, column in table.items()
    ]


def _is_figure(block: Block) -> bool:
    return not isinstance(block, str | list | pd.DataFrame | Fragment)


def _encode_figure(figure: "Figure") -> str:
    from rul.reports.style import use_report_style

    svg = io.BytesIO()
    with use_report_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser renders the text with its own fonts
        figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
