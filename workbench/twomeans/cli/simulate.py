"""``twomeans simulate``."""

from typing import Annotated, Any

from typer import Argument, Option

from twomeans.cli.common import AnyFamily, AnyPenalty, Json, Seed, show_progress, to_json
from twomeans.cli.mixtures import Components, Weights, parse_mixture
lazy from twomeans import simulation
lazy from twomeans.models import Mixture
lazy from twomeans.paper.table1 import table1 as compute_table1
lazy from twomeans.rules import parse_methods


def _build_number_option(help_text: str) -> Any:
    return Option(metavar="NUMBER", help=help_text)


def simulate(
    model: Annotated[
        str | None,
        Argument(help="One of the paper's IN, T, DN, SN. Left out: a mixture of --family."),
    ] = None,
    table1: Annotated[bool, Option("--table1", help="Reproduce Table 1 of the paper.")] = False,
    delta: Annotated[
        str | None, _build_number_option("Distance between the group centres [3].")
    ] = None,
    p: Annotated[
        int | None, Option("--p", "-p", help="Dimension [2; 5 for the paper's models].")
    ] = None,
    pi1: Annotated[str | None, _build_number_option("Weight of the left group [0.5].")] = None,
    sigma: Annotated[str | None, _build_number_option("Scale of each group [1].")] = None,
    family: AnyFamily = None,
    component: Components = None,
    weights: Weights = None,
    n: Annotated[int | None, Option("--n", "-n", help="Rows in each sample [100].")] = None,
    replicates: Annotated[int, Option(help="Number of samples.")] = 1000,
    methods: Annotated[
        str | None, Option(help="Built-ins, or margin(FORMULA) [2-means,fisher,logistic].")
    ] = None,
    penalty: AnyPenalty = None,
    trim: Annotated[str | None, _build_number_option("Fraction of the points to trim [0].")] = None,
    optimum: Annotated[
        str | None, Option(help="global, or local: one start of Hartigan-Wong, as in Table 1.")
    ] = None,
    sampling: Annotated[
        str | None, Option(help="Group sizes: mixture (random, the default) or fixed.")
    ] = None,
    contamination: Annotated[
        str | None, _build_number_option("Fraction of rows replaced by --outlier.")
    ] = None,
    outlier: Annotated[
        str | None, Option(metavar="X1[,X2...]", help="A point, or a position on the first axis.")
    ] = None,
    outlier_group: Annotated[
        int | None, Option(help="Label the outliers 1 or 2; else they keep their rows' labels.")
    ] = None,
    seed: Seed = 0,
    threads: Annotated[int | None, Option(help="Threads to use [all cores].")] = None,
    json: Json = False,
) -> None:
    """Finite-sample error rates of 2-means, Fisher and logistic discrimination."""
    geometry = _drop_unset(delta=delta, p=p)
    mixture = _drop_unset(pi1=pi1, sigma=sigma, family=family)
    if component:
        _reject_options(geometry | mixture, "--component")
        mixture = _drop_unset(component=component)
    elif weights:
        raise ValueError("--weights needs --component; for two groups, use --pi1")
    design = _drop_unset(
        n=n,
        methods=None if methods is None else parse_methods(methods),
        penalty=penalty,
        trim=trim,
        sampling=sampling,
        contamination=contamination,
        outlier=None if outlier is None else outlier.split(","),
        outlier_group=outlier_group,
    )
    execution = _drop_unset(replicates=replicates, seed=seed, threads=threads, optimum=optimum)
    if table1:
        if model is not None:
            raise ValueError(f"--table1 runs all four models; leave out {model}")
        _reject_options(geometry | mixture | design, "--table1")
        with show_progress("Simulating Table 1") as update:
            cells = compute_table1(**execution, progress=update)
        print(to_json(cells) if json else cells)
        return

    if outlier is not None and contamination is None:
        raise ValueError("--outlier needs --contamination, the fraction of rows that it replaces")
    geometry = {"delta": 3} | geometry
    with show_progress("Simulating") as update:
        if model is None:
            population = (
                parse_mixture(component, weights) if component else Mixture(**geometry, **mixture)
            )
            result = simulation.simulate(population, **design, **execution, progress=update)
        else:
            _reject_options(mixture, f"the model {model}")
            result = simulation.simulate(
                model.upper(), **geometry, **design, **execution, progress=update
            )
    print(to_json(result.summary()) if json else result)


def _drop_unset(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _reject_options(options: dict[str, Any], reason: str) -> None:
    if options:
        names = ", ".join(f"--{name.replace('_', '-')}" for name in options)
        raise ValueError(f"{reason} fixes {names}; leave out one or the other")
