"""The report's pictures, as SVG images inside the page."""

import base64
import io
import warnings
from html import escape

from ..forms._base import Form
from ..plot._data import PlotData
from ..plot._display import DRAWINGS
from ..plot._drawing import height_for
from ..plot._style import add_legend

# The colours of report.css.
_ACCENT, _INK = "#1f6fb5", "#1c2530"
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


def figures(data: PlotData, form: Form) -> str:
    """Every view that the findings have, each with a caption."""
    parts = []
    for kind, (title, remark) in _captions(data, form).items():
        source = "data:image/svg+xml;base64," + base64.b64encode(_draw(data, kind).encode()).decode()
        image = f'<img src="{source}" alt="{escape(title)}">'
        parts.append(f"<figure>{image}<figcaption>{escape(title)}.{escape(remark)}</figcaption></figure>")
    return '<div class="pt-figures">\n' + "\n".join(parts) + "\n</div>" if parts else ""


def _captions(data: PlotData, form: Form) -> dict[str, tuple[str, str]]:
    """The title of each view, and a remark on it."""
    captions = {}
    if data._spread is not None:
        return {"scores": ("The scores, and the decision in each zone", " Each row is scaled to its own tallest bar.")}
    if data.curve is not None:
        band = "" if data.level is None else " The band shows how far it could be off, with only these rows to go by."
        threshold = "threshold" if form.part is None else f"threshold that all {form.part}s could share"
        captions["metric"] = f"The value of {data.metric} at each {threshold}", band
        captions["precision_recall"] = (
            "Precision against recall",
            f" A {'higher' if data._is_lower else 'lower'} threshold catches more of the positives (recall), and "
            "usually fewer of its predicted positives are right (precision).",
        )
    if data.labels is not None:
        when = "" if data.baseline is None else ", before and after tuning"
        labels = {"labels": (f"Each {form.part}'s {data._label_metric}{when}", "")}
        captions = captions | labels if form.is_single else labels | captions
    return captions


def _draw(data: PlotData, kind: str) -> str:
    """Draw without pyplot, so that no window opens, and whatever style the user has set."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((_WIDTH, height_for(data) if kind in ("labels", "scores") else 3.7), layout="constrained")
        ax = figure.subplots()
        DRAWINGS[kind](data, ax, {"color": _ACCENT})
        add_legend(ax, above=True, n_columns=2 if kind == "labels" else 1)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue().replace("'DejaVu Sans', sans-serif", _FONTS)
