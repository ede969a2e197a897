"""The speed benchmark's tables, CSV files and chart."""

import csv
from statistics import geometric_mean, median

from benchmarks._output import duration, print_table, verdict
from benchmarks._speed.peers import PEERS
from benchmarks._speed.race import ACCURACY, excess


def print_report(cells):
    timed = [cell for cell in cells if cell.finishes]
    for name, group in _by_job(timed).items():
        print_table(f"Job: {name}", [_cell_row(cell) for cell in group])
    print_table("Peers at their own defaults", list(_default_rows(timed)))
    print_table("Summary", _summary_rows(timed))
    held_out = [cell for cell in timed if cell.problem.held_out]
    if len(held_out) < len(timed):
        print_table("Summary of the held-out problems (*)", _summary_rows(held_out))
    print(
        "\nA ratio is the fastest peer's time over ours. '>' marks a lower bound: that"
        f"\npeer was cut off before it finished within {ACCURACY:g} of the optimum."
        "\nAn excess is relative to the best objective that anybody reached.\n"
    )
    _print_peers(cells)


def _by_job(cells):
    groups = {}
    for cell in cells:
        groups.setdefault(cell.job.name, []).append(cell)
    return groups


def _ratio(value, is_lower_bound):
    return f"{'>' if is_lower_bound else ''}{value:.2f}"


def _cell_row(cell):
    at_floor = cell.is_at_floor and cell.ratio < cell.job.cell_target
    return {
        "problem": cell.name + (" *" if cell.problem.held_out else ""),
        "X": "{}x{} {}".format(*cell.shape, cell.problem.layout),
        "ours": duration(cell.seconds),
        "our excess": f"{cell.excess:.0e}" if cell.job.has_objective else "",
        "fastest peer": cell.fastest.peer,
        "tol": cell.fastest.tol if cell.job.has_objective else "default",
        "its time": duration(cell.fastest.seconds),
        "floor": duration(cell.floor) if cell.floor else "",
        "ratio": _ratio(cell.ratio, cell.is_lower_bound),
        "target": "at the floor" if at_floor else verdict(cell.meets_target),
    }


def _default_rows(cells):
    for name, group in _by_job(c for c in cells if c.job.has_objective).items():
        for peer in group[0].job.peers:
            runs = [(c, c.defaults[peer]) for c in group if peer in c.defaults]
            errors = [excess(t.objectives, c.optimum) for c, t in runs if t.objectives]
            if not errors:
                continue
            ratio = geometric_mean(trial.seconds / c.seconds for c, trial in runs)
            yield {
                "job": name,
                "peer": peer,
                "time over ours": _ratio(ratio, len(errors) < len(runs)),
                "median excess": f"{median(errors):.0e}",
                "worst excess": f"{max(errors):.0e}",
                "cut off": f"{len(runs) - len(errors)} of {len(runs)}",
            }


def _summary_rows(cells):
    return [_summary_row(group) for group in _by_job(cells).values()]


def _summary_row(cells):
    job, worst = cells[0].job, min(cells, key=lambda cell: cell.ratio)
    mean = geometric_mean(cell.ratio for cell in cells)
    n_met = sum(cell.meets_target for cell in cells)
    our_excess = max(cell.excess for cell in cells)
    return {
        "job": job.name,
        "geometric mean": _ratio(mean, any(cell.is_lower_bound for cell in cells)),
        "target": f"{job.mean_target} {verdict(mean >= job.mean_target)}",
        "worst cell": f"{_ratio(worst.ratio, worst.is_lower_bound)} ({worst.name})",
        "cell target": f"{job.cell_target} met in {n_met} of {len(cells)}",
        "our worst excess": f"{our_excess:.0e}" if job.has_objective else "",
    }


def _print_peers(cells):
    trials = [(c, t, PEERS[t.peer].package) for c in cells for t in c.trials]
    notes = {
        "Peers": {f"{package} {t.version}" for _, t, package in trials if t.version},
        "Absent": {package for _, t, package in trials if t.status == "absent"},
        "Failed": {
            f"{t.peer} ({c.job.name}, {c.name})"
            for c, t, _ in trials
            if t.status == "failed"
        },
    }
    for label, names in notes.items():
        print(f"{label}: {', '.join(sorted(names)) or 'none'}")


def write_files(cells, folder):
    """Write a row per cell, a row per trial of a peer, and the chart."""
    cells = [cell for cell in cells if cell.finishes]
    if not cells:
        return
    folder.mkdir(parents=True, exist_ok=True)
    _write_csv(folder / "speed.csv", [_cell_record(cell) for cell in cells])
    trials = [_trial_record(cell, trial) for cell in cells for trial in cell.trials]
    _write_csv(folder / "speed_trials.csv", trials)
    _draw(_by_job(cells)).savefig(folder / "speed.png", dpi=150)


def _write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _key(cell):
    job = cell.job
    return {"job": job.name, "variant": job.variant, "problem": cell.problem.name}


def _cell_record(cell):
    return _key(cell) | {
        "n": cell.shape[0],
        "p": cell.shape[1],
        "layout": cell.problem.layout,
        "held_out": cell.problem.held_out,
        "seconds": cell.seconds,
        "excess": cell.excess if cell.job.has_objective else None,
        "floor_seconds": cell.floor,
        "peer": cell.fastest.peer,
        "peer_tol": cell.fastest.tol,
        "peer_seconds": cell.fastest.seconds,
        "ratio": cell.ratio,
        "is_lower_bound": cell.is_lower_bound,
        "meets_target": cell.meets_target,
    }


def _trial_record(cell, trial):
    record = _key(cell) | trial._asdict()
    objectives = record.pop("objectives")
    return record | {"excess": objectives and excess(objectives, cell.optimum)}


def _draw(groups):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.5 + 0.5 * len(groups)), layout="constrained")
    ax = figure.subplots()
    for row, cells in enumerate(groups.values()):
        for i, cell in enumerate(cells):
            style = ("C1" if cell.problem.held_out else "C0") + (
                ">" if cell.is_lower_bound else "o"
            )
            label = "held out" if cell.problem.held_out else "tuning"
            label += ", lower bound" if cell.is_lower_bound else ""
            height = row + 0.5 * ((i + 0.5) / len(cells) - 0.5)
            ax.plot(cell.ratio, height, style, markersize=4, alpha=0.7, label=label)
        span = row - 0.35, row + 0.35
        mean = geometric_mean(cell.ratio for cell in cells)
        ax.vlines(mean, *span, "black", label="geometric mean")
    ax.axvline(1, color="grey", linewidth=0.8)
    ax.set(xscale="log", xlabel="the fastest peer's time over ours")
    ax.set_yticks(range(len(groups)), list(groups))
    ax.invert_yaxis()
    handles, labels = ax.get_legend_handles_labels()
    legend = dict(zip(labels, handles))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=3)
    return figure
