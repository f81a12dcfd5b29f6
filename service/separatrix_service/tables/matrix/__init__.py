"""Stage 3, from columns to what the core takes: a matrix, labels, weights and groups."""
