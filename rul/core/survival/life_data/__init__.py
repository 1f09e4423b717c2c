"""Life data analysis: maximum-likelihood distributions with confidence bounds, their checks, and Weibayes."""
