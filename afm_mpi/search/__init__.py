"""The two heuristic searches for a good unit: by tiles, and the paper's random walk."""
