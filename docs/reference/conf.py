"""Sphinx's settings for `make docs`."""

project = "paddle_gcn"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
autodoc_typehints = "none"  # The docstrings give shapes, which say more.
autodoc_inherit_docstrings = False
autodoc_default_options = {"members": True, "member-order": "groupwise"}
napoleon_use_param = False  # It keeps arguments that share a description together.
