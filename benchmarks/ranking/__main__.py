"""Prints the ranking benchmark as Markdown: python -m benchmarks.ranking DATA_FOLDER"""

import argparse
import json
from collections import defaultdict
from dataclasses import astuple
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.ranking.peers import QUOTED
from benchmarks.ranking.protocol import PROTOCOLS, TASKS
from benchmarks.ranking.scoring import OURS, Result, run

# The data sets of each task's mean. Jewelry is too small for its score to count.
MEANS = {
    "customers_like_you": ("online_retail", "ta_feng", "amazon_beauty"),
    "page": ("online_retail", "ta_feng"),
    "cart": ("online_retail", "ta_feng"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ranking")
    add = parser.add_argument
    add("folder", type=Path, help="holds one folder for each data set")
    add("--only", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS), help="data sets")
    add("--tasks", nargs="+", choices=TASKS, default=TASKS)
    add("--skip", type=int, default=0, help="newest windows to leave out; develop with 4")
    add("--sample", type=int, help="the most cases of a task in a window")
    add(
        "--seeds",
        type=int,
        default=1,
        help="runs of ours, each with other keys; 0 for the peers alone",
    )
    add("--no-peers", action="store_true", help="run ours alone")
    add("--keep", type=Path, help="a JSON file of scores; those that it holds are not run again")
    arguments = parser.parse_args()
    for data in arguments.only:
        if not (arguments.folder / data).is_dir():
            parser.error(f"{arguments.folder / data} is not a folder")
    results = [result for data in arguments.only for result in _run(data, arguments)]
    _report(results)


def _run(data: str, arguments: argparse.Namespace) -> list[Result]:
    tasks = [task for task in PROTOCOLS[data].tasks if task in arguments.tasks]
    score = partial(run, arguments.folder / data, skip=arguments.skip, sample=arguments.sample)
    results = []
    for seed in [*range(arguments.seeds), *([] if arguments.no_peers else [None])]:
        kept = (
            json.loads(arguments.keep.read_text())
            if arguments.keep and arguments.keep.exists()
            else {}
        )
        who = "peers" if seed is None else f"seed {seed}"
        key = f"{data}, skip {arguments.skip}, sample {arguments.sample}, {who}"
        rows = kept.setdefault(key, [])
        if missing := [task for task in tasks if task not in {row[1] for row in rows}]:
            rows += map(astuple, score(missing, seed=seed))
            if arguments.keep:
                arguments.keep.write_text(json.dumps(kept))
        results += [Result(*row) for row in rows if row[1] in tasks]
    if not arguments.skip and "customers_like_you" in tasks:
        quoted = QUOTED.get(data, {}).items()
        results += [Result(data, "customers_like_you", name, "", s, 0) for name, s in quoted]
    return results


def _report(results: list[Result]) -> None:
    """Ours is the mean over seeds; a peer is taken at its best setting."""
    ours: dict[tuple[str, str], list[Result]] = defaultdict(list)
    peers: dict[tuple[str, str], dict[str, Result]] = defaultdict(dict)
    for result in sorted(results, key=lambda result: -result.score):
        if result.recommender == OURS:
            ours[result.task, result.data].append(result)
        else:
            peers[result.task, result.data].setdefault(result.recommender, result)
    rows = [(task, data) for task in TASKS for data in PROTOCOLS]

    print("NDCG@10; for Gowalla, Recall@20.")
    _heading("Task", "Data", OURS, "Range over seeds", "Coverage", "Strongest peer", "Ratio")
    ratios = {}
    for task, data in filter(ours.__contains__, rows):
        runs = ours[task, data]
        score = fmean(run.score for run in runs)
        spread = f"{runs[-1].score:.4f} to {runs[0].score:.4f}" if len(runs) > 1 else "–"
        comparison = ["–", "–"]
        if peer := next(iter(peers[task, data].values()), None):
            ratios[task, data] = score / peer.score
            comparison = [f"{peer.score:.4f}, {peer.recommender}", f"{ratios[task, data]:.2f}"]
        coverage = f"{fmean(run.coverage for run in runs):.1%}"
        _row(f"`{task}`", f"`{data}`", f"{score:.4f}", spread, coverage, *comparison)
    for task, sets in MEANS.items():
        if all((task, data) in ratios for data in sets):
            mean = geometric_mean(ratios[task, data] for data in sets)
            print(f"\nGeometric mean of the ratios for {task} ({', '.join(sets)}): {mean:.2f}")

    _heading("Task", "Data", "Peer", "Best setting", "Score")
    for task, data in rows:
        for name, peer in peers[task, data].items():
            _row(f"`{task}`", f"`{data}`", name, peer.setting, f"{peer.score:.4f}")


def _heading(*cells: str) -> None:
    print()
    _row(*cells)
    _row(*["---"] * len(cells))


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
