"""`method=auto`: a weighted sum of calibrated discriminants, where that beats plain LDA."""
