"""The names of the export formats, apart from their writers so that ``--help`` loads no NumPy."""

FORMATS = {
    "graphml": (".graphml",),
    "dot": (".dot", ".gv"),
    "mermaid": (".mmd", ".mermaid"),
    "svg": (".svg",),
    "matrix": (".csv",),
}
"""Each with the endings of file names that choose it."""
