"""Rows, labels, and the moments that summarise them."""
