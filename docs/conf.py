import functools
import importlib
import inspect
import re

import plugin_threshold
from plugin_threshold.forms._base import Form
from plugin_threshold.search._base import Search

project = "plugin_threshold"
author = "the plugin_threshold developers"
copyright = f"2026, {author}"
release = plugin_threshold.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "_templates", "results"]
templates_path = ["_templates"]
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3


def public_members(module, name):
    """Each method and property that this package defines, inherited or not, with its directive.

    Those of a search or a form are for the tuner alone. A property that the class's docstring lists is not repeated.
    """
    cls = getattr(importlib.import_module(module), name)
    ours = {key for base in cls.__mro__ if base.__module__.startswith(project) for key in vars(base)}
    shown = {"get_params", "set_params"} if issubclass(cls, Search | Form) else ours
    public = (key for key in sorted(shown) if not key.startswith("_") and not key.endswith("_request"))
    for key in public:
        if isinstance(member := getattr(cls, key), property | functools.cached_property):
            if not re.search(rf"^\s*(\w+, )*{key}(, \w+)* :", cls.__doc__, re.MULTILINE):
                yield "autoproperty", key
        elif inspect.isroutine(member):
            yield "automethod", key


autosummary_context = {"public_members": public_members}
# A function in the configuration cannot be cached.
suppress_warnings = ["config.cache"]
autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "furo"
toc_object_entries_show_parents = "hide"
html_title = project
html_static_path = ["_static"]
html_css_files = ["manual.css"]
