"""Presentation of results: terminal tables, figures and self-contained HTML pages."""
