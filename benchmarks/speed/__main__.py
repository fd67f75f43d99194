"""python -m benchmarks.speed FOLDER: rebuilds, lists and a checkout, beside the peer pipeline."""

from benchmarks.speed.harness import real_shop


def main() -> None:
    with real_shop(__doc__):
        from benchmarks.speed import rebuilds, requests

        rebuilds.measure()
        requests.measure_lists()
        requests.measure_checkout()


if __name__ == "__main__":
    main()
