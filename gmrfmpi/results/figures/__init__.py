"""The figures of a fit. Each is described once as a `Chart`, which `paper` or the report then draws."""
