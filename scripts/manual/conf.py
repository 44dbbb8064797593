"""Sphinx's configuration."""

from dgl_treelstm import __version__

project = "dgl_treelstm"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "scripts.manual.pages"]

myst_enable_extensions = ["deflist"]
myst_heading_anchors = 4
highlight_language = "text"

add_module_names = False
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints_format = "short"
napoleon_numpy_docstring = False
napoleon_use_ivar = True
python_use_unqualified_type_names = True
strip_signature_backslash = True  # Or else classes_ would lose its underscore.
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_copy_source = html_show_copyright = False
html_static_path, html_css_files = ["static"], ["manual.css"]
