"""Pictures of a finished map: `plots.plot` draws figures, and `report.write_report` a page.

This module stays free of imports, because the command line reads `KINDS`.
"""

KINDS = ("overview", "umatrix", "hits", "planes", "labels", "clusters", "tiles", "history")
