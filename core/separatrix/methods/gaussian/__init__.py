"""Gaussian classes: LDA, QDA and everything between them."""
