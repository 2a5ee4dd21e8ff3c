"""One float64 analysis of a general mixture, with its search, beside a simulation."""

from functools import partial

from harness import Measurement, measure_time, print_table

import twomeans as tm

PLANAR = tm.GeneralMixture(
    [tm.Component([-1.5, 0]), tm.Component([1.5, 0.5], [[2, 0.6], [0.6, 0.5]])], [0.4, 0.6]
)
TRIANGLE = tm.NormalMixture([[0] * 5, [3, 0.5, 0, 0, 0], [1, 3, 0, 0, 0]], [0.3, 0.3, 0.4])
CASES = {
    "DN, p = 5": (tm.GeneralMixture.from_paper("DN"), {}),
    "DN, p = 100": (tm.GeneralMixture.from_paper("DN", p=100), {}),
    "two scatters, p = 2": (PLANAR, {}),
    "two scatters, p = 2, Huber, trimmed": (PLANAR, {"penalty": "huber(1.5)", "trim": 0.1}),
    "three normal groups, p = 5, medoids": (TRIANGLE, {"penalty": "medoids"}),
}


def compute_error_rate(model, options):
    result = tm.analyze(model, **options)
    result.as_dict()
    return result.error_rate


def run_benchmarks():
    for name, (model, options) in CASES.items():
        ours, rate = measure_time(partial(compute_error_rate, model, options), 3)
        simulate = partial(tm.simulate, model, 20_000, 10, methods="2-means", threads=1, **options)
        peer, simulation = measure_time(simulate, 2)
        error = abs(simulation["2-means"].mean / rate - 1)
        remark = f"{'under' if ours < 1 else 'over'} 1 s; the simulation is off by {error:.0e}"
        yield Measurement(
            f"general mixture: {name}", ours, "10 samples of 20,000", peer, remark=remark
        )


if __name__ == "__main__":
    print_table(run_benchmarks())
