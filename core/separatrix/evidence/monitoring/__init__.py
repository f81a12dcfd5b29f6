"""Are the priors still true, and are the features still measured as they were in training?

`traffic` sums up scored rows, `mixture` estimates their class shares from those sums, `drift`
finds the features that no mixture explains, and `reading` says what is worth a warning.
"""
