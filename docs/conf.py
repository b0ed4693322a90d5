import plugin_threshold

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

autodoc_typehints = "none"
numpydoc_show_class_members = False

html_theme = "furo"
html_title = project
