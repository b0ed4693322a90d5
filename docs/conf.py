import importlib
import inspect

import plugin_threshold
from plugin_threshold.search._base import Search

project = "plugin_threshold"
author = "the plugin_threshold developers"
copyright = f"2026, {author}"
release = plugin_threshold.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "results"]
templates_path = ["_templates"]
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3


def public_methods(module, name):
    """The methods that this package defines, inherited or not. Those of a search are for the tuner alone."""
    cls = getattr(importlib.import_module(module), name)
    ours = {key for base in cls.__mro__ if base.__module__.startswith(project) for key in vars(base)}
    hidden = {*vars(Search), "check"} if issubclass(cls, Search) else set()
    public = (key for key in sorted(ours - hidden) if not key.startswith("_") and not key.endswith("_request"))
    return [key for key in public if inspect.isroutine(getattr(cls, key))]


autosummary_context = {"public_methods": public_methods}
# A function in the configuration cannot be cached.
suppress_warnings = ["config.cache"]
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "furo"
toc_object_entries_show_parents = "hide"
html_title = project
html_static_path = ["_static"]
html_css_files = ["manual.css"]
