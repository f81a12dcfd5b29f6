"""Compare recipes by their held-out log-likelihoods, and calibrate the one chosen."""
