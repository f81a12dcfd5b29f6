"""Choose among estimators by cross-validation, and fit the one chosen."""
