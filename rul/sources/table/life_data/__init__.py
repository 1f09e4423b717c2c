"""The sampling design of life data: counts, entry ages, censoring intervals and stresses, stated or inferred."""
