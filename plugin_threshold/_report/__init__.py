"""An assessment, a comparison or a check for drift, as self-contained HTML."""

from .page import render_for_notebook, render_page

__all__ = ["render_for_notebook", "render_page"]
