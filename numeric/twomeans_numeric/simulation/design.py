"""From the arguments of a simulation to a validated experiment."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from twomeans_numeric.core import validation
from twomeans_numeric.core.errors import UndefinedResultError
from twomeans_numeric.core.formulas import Family, Penalty
from twomeans_numeric.fitting.criterion import compute_target_weight, parse_trim
from twomeans_numeric.simulation.experiment import METHODS, Clustering, Contamination, Experiment
from twomeans_numeric.simulation.hartigan import fit_local_optimum
from twomeans_numeric.simulation.optimum import GlobalOptimum
from twomeans_numeric.simulation.populations import PAPER_MODELS, Normal, Population
lazy from twomeans_numeric.mixture_models import MixtureModel
lazy from twomeans_numeric.models import Method, TwoGroupModel, validate_method
lazy from twomeans_numeric.problems import mixtures
lazy from twomeans_numeric.problems.two_groups import compute_bayes_error_rate
lazy from twomeans_numeric.simulation.mixtures import MixturePopulation
lazy from twomeans_numeric.simulation.rules import Classifier, build_fitter
lazy from twomeans_numeric.simulation.spherical import SphericalNoise

MAX_REPLICATES = 10**7
MAX_SAMPLE_VALUES = 2 * 10**7
MAX_THREADS = 1024
# In units of σ. Beyond it, float64 does not resolve the spread of a group beside the distance.
MAX_DISTANCE = 10**8

type Settings = dict[str, str | float | list[float]]


@dataclass(frozen=True)
class SimulationModel:
    population: Population | MixturePopulation  # in units of σ
    sigma: float
    bayes_error_rate: float | None
    settings: Settings


@dataclass(frozen=True)
class Design:
    experiment: Experiment
    bayes_error_rate: float | None
    settings: Settings  # as a result shows them


def build_paper_model(name: str, delta: object, p: object) -> SimulationModel:
    noise = PAPER_MODELS[validation.validate_choice("model", name, PAPER_MODELS)]
    if delta is None:
        raise ValueError(f"delta, the distance between the groups, is required for model={name}")
    distance = _validate_distance(validation.validate_positive("delta", delta))
    population = Population(noise, distance, validation.validate_dimension(5 if p is None else p))
    bayes = noise.compute_bayes_error_rate(population.delta, population.p)
    settings: Settings = {"model": name, "delta": population.delta, "p": population.p}
    return SimulationModel(population, 1.0, bayes, settings)


def build_spherical_model(
    model: TwoGroupModel, load_family: Callable[[], Family]
) -> SimulationModel:
    """``load_family`` is picklable, and returns ``model.family`` in any process."""
    exact = {
        "delta": 2 * model.half_delta * model.sigma,
        "pi1": model.pi1,
        "sigma": model.sigma,
    }
    values = {name: float(validation.validate_float_array(name, exact[name])) for name in exact}
    noise = Normal() if model.family.is_normal else SphericalNoise(load_family, model.p)
    population = Population(noise, _validate_distance(2 * model.half_delta), model.p, values["pi1"])
    # This needs no 2-means optimum, which may not exist.
    bayes = compute_bayes_error_rate(model)
    settings: Settings = {"family": model.family.name, "delta": values["delta"], "p": model.p}
    return SimulationModel(population, values["sigma"], float(bayes), {**settings, **values})


def build_general_model(
    model: MixtureModel, loaders: Sequence[Callable[[], Family]]
) -> SimulationModel:
    """Each of ``loaders`` is picklable, and returns a component's family in any process."""
    if abs(model.means).max() > MAX_DISTANCE * model.sigma:
        raise ValueError(f"means must lie within {MAX_DISTANCE:.0e} times the groups' scale of 0")
    population, bayes = MixturePopulation.from_model(model, loaders), None
    with suppress(UndefinedResultError):
        bayes = mixtures.compute_bayes_error_rate(model)
    settings: Settings = {"groups": population.group_count, "p": model.p}
    return SimulationModel(population, float(model.sigma), bayes, settings)


def build_design(
    model: SimulationModel,
    n: int,
    replicates: int,
    *,
    load_penalty: Callable[[], Penalty],
    optimum: str,
    sampling: str,
    seed: int,
    methods: object = METHODS,
    trim: object = 0,
    contamination: object = 0,
    outlier: object = None,
    outlier_group: int | None = None,
) -> Design:
    """The arguments are those of ``tm.simulate``. ``load_penalty`` is picklable."""
    population = model.population
    n = validation.validate_integer("n", n, 2, MAX_SAMPLE_VALUES)
    replicates = validation.validate_integer("replicates", replicates, 2, MAX_REPLICATES)
    seed = validation.validate_integer("seed", seed, 0, 2**128)
    named_methods = _validate_methods(methods)
    names = tuple(named_methods)
    if population.group_count > 2:
        if methods is not METHODS and names != ("2-means",):
            raise ValueError("methods must be 2-means alone for a model with more than two groups")
        if optimum == "local":
            raise ValueError("optimum must be global for a model with more than two groups")
        names = ("2-means",)
    fixed_sizes = validation.validate_choice("sampling", sampling, ("mixture", "fixed")) == "fixed"
    _check_sample_size(population, n, names, fixed_sizes)
    clustering = _build_clustering(load_penalty, trim, optimum, model, n)
    outliers = _build_contamination(contamination, outlier, outlier_group, model)

    settings: Settings = {**model.settings, "n": n, "replicates": replicates, "sampling": sampling}
    options: list[tuple[str, str | float, object]] = [
        ("penalty", load_penalty().name, "means"),
        ("trim", float(validation.parse_fraction("trim", trim)), 0),
        ("optimum", optimum, "global"),
    ]
    settings |= {name: value for name, value, default in options if value != default}
    if outliers is not None:
        settings["contamination"] = outliers.fraction
        settings["outlier"] = validation.validate_float_array("outlier", outlier).tolist()
        if outliers.group is not None:
            settings["outlier_group"] = outliers.group
    settings["seed"] = seed
    fitters = {
        name: build_fitter(method, population, model.sigma)
        for name, method in named_methods.items()
        if name not in METHODS
    }
    experiment = Experiment(
        population, n, fixed_sizes, outliers, names, clustering, replicates, seed, fitters
    )
    return Design(experiment, model.bayes_error_rate, settings)


def validate_threads(threads: int | None) -> int | None:
    if threads is None:
        return None
    return validation.validate_integer("threads", threads, 1, MAX_THREADS)


def _validate_distance(distance: Fraction) -> float:
    if distance > MAX_DISTANCE:
        raise ValueError(f"delta must be at most {MAX_DISTANCE:.0e} times sigma in a simulation")
    return float(distance)


def _validate_methods(methods: object) -> dict[str, Method | Classifier]:
    """Return each method by the name that a result gives it."""
    # A scikit-learn pipeline is iterable too.
    is_single = isinstance(methods, str) or hasattr(methods, "fit")
    items = list(methods) if isinstance(methods, Iterable) and not is_single else [methods]
    if not items:
        raise ValueError(f"methods must name at least one of {', '.join(METHODS)}")
    named: dict[str, Method | Classifier] = {}
    for item in items:
        if isinstance(item, type):
            raise ValueError(f"methods must hold instances; got the class {item.__name__}")
        method: Method | Classifier
        if isinstance(item, str) and item in METHODS:
            # These need none of the modules that the others load.
            method = item
        else:
            method = item if isinstance(item, Classifier) else validate_method("methods", item)
        name = " ".join(str(method).split())
        if named.setdefault(name, method) != method and not isinstance(method, Classifier):
            raise ValueError(f"methods must have different names; got {name!r} twice")
    return named


def _check_sample_size(
    population: Population | MixturePopulation, n: int, methods: tuple[str, ...], fixed_sizes: bool
) -> None:
    if n * population.p > MAX_SAMPLE_VALUES:
        raise ValueError(
            f"n times p must be at most {MAX_SAMPLE_VALUES:,}; got {n * population.p:,}"
        )
    if n < population.p + 2 and methods != ("2-means",):
        raise ValueError(
            f"n must be at least p + 2 = {population.p + 2} for Fisher and logistic "
            f"discrimination; got {n}. With 2-means alone in methods, n may be as small as 2"
        )
    if fixed_sizes and round(population.pi1 * n) in (0, n):
        raise ValueError(f"n={n} leaves one group empty at pi1={population.pi1:g} with fixed sizes")


def _build_clustering(
    load_penalty: Callable[[], Penalty], trim: object, optimum: str, model: SimulationModel, n: int
) -> Clustering:
    penalty, fraction = load_penalty(), parse_trim("trim", trim)
    if validation.validate_choice("optimum", optimum, ("global", "local")) == "local":
        if penalty.degree != 2 or fraction:
            raise ValueError("optimum=local is Hartigan-Wong, which takes no penalty and no trim")
        return fit_local_optimum
    compute_target_weight(n, None, fraction)
    return GlobalOptimum(load_penalty, fraction, model.sigma, model.population.group_count)


def _build_contamination(
    contamination: object, outlier: object, group: int | None, model: SimulationModel
) -> Contamination | None:
    fraction = float(validation.validate_proportion("contamination", contamination, zero=True))
    if outlier is None:
        if fraction or group is not None:
            raise ValueError("outlier, the point that contaminates the samples, is required")
        return None
    point, p = validation.validate_float_array("outlier", outlier), model.population.p
    if point.size != 1 and point.shape != (p,):
        raise ValueError(f"outlier must be one number or {p} coordinates; got shape {point.shape}")
    if float(np.abs(point).max()) > MAX_DISTANCE * model.sigma:
        raise ValueError(f"outlier must lie within {MAX_DISTANCE:.0e} times sigma of the origin")
    group = None if group is None else validation.validate_integer("outlier_group", group, 1, 2)
    return Contamination(fraction, np.pad(point.ravel(), (0, p - point.size)) / model.sigma, group)
