"""Ways to invert a covariance. Each gives the same answer; they differ in cost."""
