"""python -m benchmarks.speed FOLDER: rebuilds, lists and a checkout, beside the peer pipeline."""

from argparse import ArgumentParser
from pathlib import Path

from benchmarks.speed.harness import add_database_argument, scratch_shop


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Holds events.csv.gz and products.csv.gz.")
    add_database_argument(parser)
    arguments = parser.parse_args()
    with scratch_shop(arguments.database):
        from benchmarks.speed import rebuilds, requests
        from demo_shop.sources.files import load_folder

        load_folder(arguments.folder)
        rebuilds.measure()
        requests.measure_lists()
        requests.measure_checkout()


if __name__ == "__main__":
    main()
