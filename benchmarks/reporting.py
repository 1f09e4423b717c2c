"""Result rows of the benchmarks, as Markdown."""

Row = dict[str, str | float]  # cells by column heading


def format_markdown_table(rows: list[Row]) -> str:
    """Return a table with every column of any of `rows`. Numbers below 100 have three significant digits."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_format_cell(row.get(name, "")) for name in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [columns, ["---"] * len(columns), *cells])


def _format_cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.3g}"
