"""report.html, and the view of a fit in a notebook."""
