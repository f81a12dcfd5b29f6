"""Stage 2, from cells to the role of each column: profile the rows, then apply the rules."""
