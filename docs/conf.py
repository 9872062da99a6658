"""Build the manual with `make docs`."""

import skcpm

project = "skcpm"
copyright = "2026, the skcpm developers"
release = skcpm.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["_build"]
html_theme = "furo"
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    # Show what our own private base classes define, but none of what these do.
    "inherited-members": "BaseEstimator,ClassifierMixin,RegressorMixin,TransformerMixin,"
    "_MetadataRequester,_SetOutputMixin,Module,Mapping,BaseException,tuple",
}
numpydoc_show_class_members = False


def skip_request_methods(app, what, name, obj, skip, options):
    """scikit-learn generates these, with links into its own manual."""
    return skip or (name.startswith("set_") and name.endswith("_request"))


def setup(app):
    app.connect("autodoc-skip-member", skip_request_methods)
