"""How sites, results and models show themselves: a one-line repr, an HTML view, and a signature for `help`."""

from slopeplug.notebook.signatures import full_signature
from slopeplug.notebook.view import View, Viewable
from slopeplug.notebook.views import comparison_view, model_view, outlook_view, site_view, status_view, trained_view

__all__ = [
    "View",
    "Viewable",
    "comparison_view",
    "full_signature",
    "model_view",
    "outlook_view",
    "site_view",
    "status_view",
    "trained_view",
]
