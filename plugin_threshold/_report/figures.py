"""The report's pictures, as SVG images inside the page."""

import base64
import io
import warnings
from html import escape

import numpy as np

from ..plot._display import DRAWINGS
from ..plot._findings import Findings
from ..plot._labels import height_for
from ..plot._style import add_legend
from .style import ACCENT, INK

# At this width in inches, the text of a picture keeps its size on a phone.
_WIDTH = 4.2
_SETTINGS = {
    # The browser sets the text, so that names in any script find a font.
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 10.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}
_FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"


def figures(found: Findings) -> str:
    """Every view that the findings have, each with a caption."""
    parts = []
    for kind, caption in _captions(found).items():
        source = "data:image/svg+xml;base64," + base64.b64encode(_draw(found, kind).encode()).decode()
        image = f'<img src="{source}" alt="{escape(caption.partition(". ")[0])}">'
        parts.append(f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>")
    return '<div class="pt-figures">\n' + "\n".join(parts) + "\n</div>"


def _captions(found: Findings) -> dict[str, str]:
    captions = {}
    if found.curve is not None:
        band = "" if found.level is None else " The band shows how far it could be off, with only these rows to go by."
        cut = "cut" if found.labels is None else "cut that all labels could share"
        captions["metric"] = f"The value of {found.metric} at each {cut}.{band}"
        captions["precision_recall"] = (
            "Precision against recall. A lower cut catches more of the positives (recall), "
            "and usually fewer of its flags are right (precision)."
        )
    if found.labels is not None:
        part = "class" if found.threshold is None else "label"
        when = "" if found.baseline is None else ", before and after tuning"
        labels = {"labels": f"Each {part}'s {found._label_metric}{when}."}
        captions = labels | captions if np.ndim(found.threshold) else captions | labels
    return captions


def _draw(found: Findings, kind: str) -> str:
    """Draw without pyplot, so that no window opens, and whatever style the user has set."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((_WIDTH, height_for(found) if kind == "labels" else 3.7), layout="constrained")
        ax = figure.subplots()
        DRAWINGS[kind](found, ax, {"color": ACCENT})
        add_legend(ax, above=True, n_columns=2 if kind == "labels" else 1)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", dpi=200, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return svg.getvalue().replace("'DejaVu Sans', sans-serif", _FONTS)
