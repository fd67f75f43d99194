"""Prints the ranking benchmark as Markdown: python -m benchmarks.ranking DATA_FOLDER"""

import argparse
from pathlib import Path
from statistics import geometric_mean

from benchmarks.ranking import peers
from benchmarks.ranking.protocol import OURS, WINDOW_DAYS, Result, run_gowalla, run_shop

RECOMMENDERS = (OURS, "best sellers", "implicit ALS", "implicit item kNN")
# Jewelry is too small for its score to count towards the mean.
HEADLINE_SHOPS = ("online_retail", "ta_feng", "amazon_beauty")


def main() -> None:
    shops = [*WINDOW_DAYS, "gowalla"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ranking")
    parser.add_argument("folder", type=Path, help="holds one folder for each data set")
    parser.add_argument("--only", nargs="+", choices=shops, default=shops)
    parser.add_argument("--no-implicit", action="store_true", help="leave out implicit's models")
    parser.add_argument(
        "--skip", type=int, default=0, help="newest windows to leave out; develop with 4"
    )
    arguments = parser.parse_args()
    for shop in arguments.only:
        if not (arguments.folder / shop).is_dir():
            parser.error(f"{arguments.folder / shop} is not a folder")
    with_implicit = not arguments.no_implicit

    print("NDCG@10, with catalogue coverage in brackets. Gowalla: Recall@20 and its coverage.\n")
    _print_row("List", "Data", *RECOMMENDERS, "Strongest peer, quoted", "Ratio")
    _print_row(*["---"] * (len(RECOMMENDERS) + 4))
    ratios = {}
    for shop in arguments.only:
        folder = arguments.folder / shop
        if shop == "gowalla":
            strongest = max(peers.GOWALLA.items(), key=lambda peer: peer[1])
            _print_result(run_gowalla(folder, with_implicit=with_implicit), "recall", 20, strongest)
            continue
        for result in run_shop(folder, skip=arguments.skip, with_implicit=with_implicit):
            # The quoted scores are for the last windows only.
            quoted = None if arguments.skip else peers.STRONGEST[result.list_name, shop]
            _print_result(result, "ndcg", 10, quoted)
            if quoted and result.list_name == "customers_like_you":
                ratios[shop] = result.mean(OURS, "ndcg", 10) / quoted[1]
    if set(HEADLINE_SHOPS) <= ratios.keys():
        mean = geometric_mean(ratios[shop] for shop in HEADLINE_SHOPS)
        print(f"\nGeometric mean for customers_like_you, {', '.join(HEADLINE_SHOPS)}: {mean:.2f}")


def _print_result(result: Result, metric: str, length: int, peer: tuple[str, float] | None) -> None:
    scores = [
        f"{result.mean(name, metric, length):.4f} ({result.mean(name, 'coverage', length):.1%})"
        if name in result.metrics
        else "–"
        for name in RECOMMENDERS
    ]
    comparison = ["–", "–"]
    if peer:
        ratio = result.mean(OURS, metric, length) / peer[1]
        comparison = [f"{peer[1]:.4f}, {peer[0]}", f"{ratio:.2f}"]
    _print_row(f"`{result.list_name}`", f"`{result.shop}`", *scores, *comparison)


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
