"""Time fits, paths and searches beside the fastest peer.

Every call is the public one, with its validation and default threads, and its time
is the best of a few after a warm-up (a slow call runs once). We run at our
defaults. Each peer runs at its defaults, and then at the loosest power of ten of
its tolerance at which its objective is within 1e-6 of the best that anybody
reached. A peer is cut off once it is clearly behind another, or else at --cap or at the
job's target times our time, whichever is longer. Needs fork, so Linux or macOS.

jobs:
  fit        one lasso or elastic net (l1_ratio 0.5), at 0.1 and 0.01 of lambda_max,
             and for the large real sets a lasso at 0.001
  path       100 lasso fits, down to 0.001 of lambda_max (0.01 if n < p)
  lasso-cv   MAPLasso() against LassoCV()
  cv-glmnet  MAPLasso() against 5-fold cv.glmnet
  enet-cv    SoftThresholdElasticNet() against ElasticNetCV()
  ridge-cv   MAPRidge() against RidgeCV(), BayesianRidge() and fastridge
  ridge      one ridge fit against Ridge()
  grid       GridSearchCV over a Pipeline, 6 penalties by 5 folds, against Lasso
  auto-grid  the same, with our sigma2 left to be learned

With --glm, the problems have classes, counts or amounts. The jobs are then fit (with a
ridge too), cv-glmnet, and for classes path and ridge-cv (against LogisticRegressionCV).
That needs R's statmod.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from benchmarks._output import Saved, duration, print_machine, progress
from benchmarks._speed import glm_jobs, ours
from benchmarks._speed.cell import Cell
from benchmarks._speed.floors import floor_of
from benchmarks._speed.jobs import JOBS, jobs_of
from benchmarks._speed.problems import all_problems
from benchmarks._speed.race import FINAL_BUDGET, Race, Trial
from benchmarks._speed.report import print_report, write_files
from benchmarks._speed.servers import Servers
from benchmarks._timing import rested_time


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="add the .npz sets in this folder")
    add("--out", type=Path, metavar="DIR", help="write CSV files and a chart here")
    add("--jobs", nargs="+", choices=list(dict.fromkeys(job.name for job in JOBS)))
    add("--glm", action="store_true", help="time the other likelihoods instead")
    add("--problems", nargs="+", metavar="NAME")
    add("--split", choices=["tuning", "held-out", "all"], default="all")
    add("--adelie-python", default=sys.executable, metavar="PATH")
    add("--rscript", default="Rscript", metavar="PATH")
    add("--cap", type=float, default=10.0, help="seconds for one call of a peer")
    add(
        "--peer-times",
        type=Path,
        metavar="FILE",
        help="reuse the peers' times in this file, and add those that it lacks",
    )
    args = parser.parse_args()
    if args.cap < 3 * FINAL_BUDGET:
        parser.error(f"--cap must be at least {3 * FINAL_BUDGET:g}, to allow repeats")
    problems = (glm_jobs.all_problems if args.glm else all_problems)(args.data)
    known = {problem.name: problem for problem in problems}
    if unknown := set(args.problems or []) - set(known):
        parser.error(f"unknown problems {sorted(unknown)}; choose from {list(known)}")
    args.problems = [
        problem
        for problem in map(known.get, args.problems or known)
        if args.split in ("all", "held-out" if problem.held_out else "tuning")
    ]
    return args


def measure(job, problem, X, y, servers, saved, cap):
    alphas = job.alphas(X, y)
    if isinstance(job, glm_jobs.GLMJob):
        solve, floor = partial(job.solve, X, y, alphas), None
    else:
        solve, floor = ours.call_of(job, X, y, alphas), floor_of(job, X, y, alphas)
    solve()  # compile, as the peers do before they are timed
    seconds, coefs = rested_time(solve, FINAL_BUDGET)
    objectives = job.objectives(X, y, alphas, coefs) if job.has_objective else None
    key = f"{problem.name} {X.shape} {problem.layout}: {job.name} {job.variant}"
    cap = max(cap, job.patience * seconds)
    trials = saved.get(key, Race(servers, job, X, y, alphas, objectives, cap).run)
    progress(f"{key}: {duration(seconds)}")
    trials = [Trial(*trial) for trial in trials]
    return Cell(job, problem, X.shape, seconds, objectives, floor, trials)


def main():
    args = parse_arguments()
    saved, cells = Saved(args.peer_times), []
    with Servers(args.adelie_python, args.rscript) as servers:
        for problem in args.problems:
            X, y = problem.load()
            jobs = glm_jobs.jobs_of(problem.kind) if args.glm else jobs_of(problem)
            cells += [
                measure(job, problem, X, y, servers, saved, args.cap)
                for job in jobs
                if not args.jobs or job.name.split()[-1] in args.jobs
            ]
    print_machine()
    print_report(cells)
    saved.print_reuse("peers' times")
    if args.out:
        write_files(cells, args.out)


if __name__ == "__main__":
    main()
