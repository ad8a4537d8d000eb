"""Speed and truthfulness beside the peers. Run `python -m benchmarks --help`."""
