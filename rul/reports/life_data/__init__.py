"""The tables, figures and page of a life data analysis."""
