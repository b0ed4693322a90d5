"""The report's pictures, as SVG images inside the page."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from .._pictures.data import PlotData
from .._pictures.drawing import DRAWINGS, height_for
from .._pictures.style import ACCENT, add_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# As in report.css.
_INK = "#1c2530"
# At this width in inches, the text of a picture keeps its size on a phone.
_WIDTH = 4.2
_SETTINGS = {
    # The browser sets the text, so that names in any script find a font.
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 10.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
_FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"


def figures(data: PlotData) -> str:
    """Draw every view that the findings have, each with a caption.

    The two curves share a row, and any other fills one.
    """
    parts = []
    for kind, (title, remark) in _captions(data).items():
        is_wide = kind in ("labels", "scores", "population")
        height = height_for(data) if kind in ("labels", "scores") else 3.7
        draw = partial(_draw_view, data, kind)
        parts.append(figure(draw, height, title, remark, is_wide=is_wide))
    return grid(parts) if parts else ""


def grid(parts: list[str]) -> str:
    """Lay figures side by side where there is room."""
    return '<div class="pt-figures">\n' + "\n".join(parts) + "\n</div>"


def figure(draw: Callable[["Axes"], object], height: float, title: str, remark: str, *, is_wide: bool) -> str:
    """Return a picture with a caption. A wide one is drawn twice, so that its text keeps its size on any screen."""
    image = f'<img src="{_as_url(draw, _WIDTH, height)}" alt="{escape(title)}">'
    if is_wide:
        source = f'<source media="(min-width: 700px)" srcset="{_as_url(draw, 2 * _WIDTH, height)}">'
        image = f"<picture>{source}{image}</picture>"
    caption = f"<figcaption>{escape(title)}.{escape(remark)}</figcaption>"
    return f'<figure class="pt-{"wide" if is_wide else "half"}">{image}{caption}</figure>'


def _captions(data: PlotData) -> dict[str, tuple[str, str]]:
    """Give the title of each view and a remark on it, in the order of the page."""
    if data._spread is not None:
        return {"scores": ("The scores, and the decision in each zone", " Each row is scaled to its own tallest bar.")}

    captions = {}
    if data._labelled is not None:
        remark = " The curve is the share of positives that the labels lead us to expect at each score."
        if data._labelled.curves[0]["name"] is not None:
            remark += " Of many segments, only the largest are shown."
        captions["population"] = "The labelled rows, among all the scores", remark
    if data.curve is not None:
        band = ""
        if data.level is not None:
            band = " The band shows how far it could be off, with only these rows to go by."
        title = f"The value of {data.metric} at each threshold"
        if data.labels is not None:
            title += f" that all {data._part}s could share"
        captions["metric"] = title, band
        looser = "higher" if data._is_lower else "lower"
        captions["precision_recall"] = (
            "Precision against recall",
            f" A {looser} threshold catches more of the positives (recall), and "
            "usually fewer of its predicted positives are right (precision).",
        )
    if data.labels is None:
        return captions

    title = f"Each {data._part}'s {data._label_metric}"
    if data.baseline is not None:
        title += ", before and after tuning"
    label_view = {"labels": (title, "")}
    # The view that shows the rule itself comes first.
    if data._has_one_threshold:
        return captions | label_view
    return label_view | captions


def _draw_view(data: PlotData, kind: str, ax: "Axes") -> None:
    DRAWINGS[kind](data, ax, {"color": ACCENT})
    add_legend(ax, above=True, n_columns=2 if kind == "labels" else 1)


def _as_url(draw: Callable[["Axes"], object], width: float, height: float) -> str:
    """Draw without pyplot, so that no window opens, and whatever style the user has set."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        picture = Figure((width, height), layout="constrained")
        svg = io.StringIO()
        draw(picture.subplots())
        picture.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    text = svg.getvalue().replace("'DejaVu Sans', sans-serif", _FONTS)
    return "data:image/svg+xml;base64," + base64.b64encode(text.encode()).decode()
