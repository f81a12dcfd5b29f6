"""From log-likelihoods to decisions: priors, costs, thresholds and abstention."""
