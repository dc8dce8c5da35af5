"""Grids of experiments from a YAML file. docs/sweeps.md describes the file and the results."""

from typing import Any

from sepset.formats.files import AnyPath, as_path


def run_sweep(
    config: AnyPath, folder: AnyPath | None, dry_run: bool = False, address: str | None = None
) -> list[dict[str, Any]]:
    """Do each run that `folder` lacks, write results.csv and report.html, and return the rows.

    Parameters:
        dry_run: write and run nothing, and return each run's forecast.
        address: a Ray cluster to spread the runs over. Without one they go one at a time.

    Example:
        run_sweep("configs/trade-off.yaml", "trade-off")
    """
    # Here, because each run's process imports this package and needs none of the driver.
    from sepset.sweep import driver, grid

    sweep = grid.load_sweep(config, spread=address is not None)
    if dry_run:
        return driver.forecast(sweep, folder)
    return driver.carry_out(sweep, as_path(folder), address)  # type: ignore[arg-type]
