"""From moments to log-likelihoods: covariances, their solvers and the two Gaussian heads."""
