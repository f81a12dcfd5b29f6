"""Covariances from moments, in whichever form suits the data, and the policy on singular ones."""
