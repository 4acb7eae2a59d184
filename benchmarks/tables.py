"""The benchmarks' output."""


def markdown(rows: list[dict[str, str]]) -> str:
    """Lay out rows under the keys of the fullest one."""
    columns = list(max(rows, key=len))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
