"""Models as plain data, and back. The names written here are the stored format: keep them."""
