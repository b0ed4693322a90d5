"""An assessment, a comparison or a check for drift, as self-contained HTML."""

from .page import page_of_assessment, render_for_notebook, render_page

__all__ = ["page_of_assessment", "render_for_notebook", "render_page"]
