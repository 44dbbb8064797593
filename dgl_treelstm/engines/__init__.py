"""Running a cell over the topological frontiers of a graph."""
