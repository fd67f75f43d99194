"""python -m benchmarks.speed.lists DATABASE: only the lists, on a database that was kept.

DATABASE is what ``python -m benchmarks.speed`` was given as ``--database``.
"""

from argparse import ArgumentParser

from django.core.management import call_command

from benchmarks.speed import harness


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("database")
    harness.set_up(parser.parse_args().database)
    from benchmarks.speed import requests

    call_command("migrate", verbosity=0)
    harness.rebuild(full=True)
    harness.analyse()
    requests.measure_lists()


if __name__ == "__main__":
    main()
