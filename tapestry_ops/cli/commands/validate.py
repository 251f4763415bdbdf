"""`tapestry-ops validate`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

lazy from tapestry_ops.hub.validation import Check, validate


def command(
    files: Annotated[list[Path], typer.Argument(help="Forecast files (CSV, Parquet) or model metadata.")],
    hub: Annotated[
        Path | None, typer.Option(help="A clone of the hub.", show_default="the hub that holds the file")
    ] = None,
    ignore_window: Annotated[
        bool, typer.Option("--ignore-window", help="Don't require the round to be open.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail, not warn, on our stricter checks.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every check as JSON.")] = False,
) -> None:
    """Check files as a hubverse hub would. Exits with 1 if any check fails."""
    results = [validate(file, hub, ignore_window=ignore_window, strict=strict) for file in files]
    checks = [check for result in results for check in result]
    if as_json:
        typer.echo(json.dumps([asdict(check) for check in checks], indent=2))
    else:
        typer.echo("\n\n".join(map(_report, results)))
    if any(check.status == "fail" for check in checks):
        raise typer.Exit(1)


def _report(checks: list[Check]) -> str:
    lines = [f"{checks[0].file}: {'INVALID' if any(check.status == 'fail' for check in checks) else 'valid'}"]
    for title, official in (("The hub's checks", True), ("Stricter checks", False)):
        section = [check for check in checks if check.is_official == official]
        counts = Counter(check.status for check in section)
        lines.append(f"  {title}: {', '.join(f'{count} {status}' for status, count in counts.items())}")
        for status in ("fail", "warn", "skipped"):
            names: dict[str, list[str]] = {}
            for check in (check for check in section if check.status == status):
                names.setdefault(check.message, []).append(check.check)
            lines += [f"    {status.upper()} {', '.join(same)}: {message}" for message, same in names.items()]
    return "\n".join(lines)
