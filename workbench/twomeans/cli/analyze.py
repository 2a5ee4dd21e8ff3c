"""``twomeans analyze``."""

from typing import Annotated, Any

from typer import Argument, Option

import twomeans as tm
from twomeans.cli.common import (
    Digits,
    Family,
    Json,
    MethodName,
    Penalty,
    Sampling,
    Sigma,
    Trim,
    print_note,
    split_numbers,
    to_json,
)
from twomeans.cli.mixtures import Components, Weights, parse_mixture, parse_weights
lazy from twomeans.analysis import Analysis
lazy from twomeans.display import Table
lazy from twomeans.rules import parse_method
lazy from twomeans_numeric.asymptotics import SingularMatrixError
lazy from twomeans_numeric.core.errors import NONEXISTENCE_ERRORS


def analyze(
    paper_model: Annotated[
        str | None,
        Argument(metavar="[MODEL]", help="One of the paper's IN, T, DN, SN, with --delta and --p."),
    ] = None,
    delta: Annotated[
        str | None, Option(metavar="NUMBER", help="Distance between the group centres [3].")
    ] = None,
    p: Annotated[
        str | None,
        Option("--p", "-p", metavar="INTEGER", help="Dimension [2; 5 for the paper's models]."),
    ] = None,
    pi1: Annotated[
        str | None, Option(metavar="NUMBER", help="Weight of the left group [0.5].")
    ] = None,
    sigma: Sigma = "1",
    family: Family = "normal",
    penalty: Penalty = "means",
    trim: Trim = "0",
    sampling: Sampling = "mixture",
    method: MethodName = "2-means",
    label: Annotated[
        int | None, Option(help="With --at: the point's label, -1 or 1, if the method uses labels.")
    ] = None,
    mean: Annotated[
        list[str] | None,
        Option(metavar="X1[,X2...]", help="For k-means: a normal group's mean. Repeat it."),
    ] = None,
    component: Components = None,
    weights: Weights = None,
    k: Annotated[int | None, Option("--k", "-k", help="Clusters [one for each group].")] = None,
    at: Annotated[
        list[str] | None,
        Option(
            metavar="X1[,X2...]", help="Give the influence functions at this point. Repeatable."
        ),
    ] = None,
    matrices: Annotated[bool, Option("--matrices", help="Give M and the covariance.")] = False,
    digits: Digits = None,
    json: Json = False,
) -> None:
    """One model's centres, error rate, A-Loss and robustness."""
    options = {"delta": delta, "p": p, "pi1": pi1}
    two_groups: dict[str, Any] = {
        name: value for name, value in options.items() if value is not None
    }
    model: tm.Mixture | tm.NormalMixture | tm.GeneralMixture
    has_shape = bool(mean) or sigma != "1" or family != "normal"
    if paper_model is not None:
        if has_shape or component or weights or pi1:
            raise ValueError(f"the model {paper_model} is defined by --delta and --p alone")
        model = tm.GeneralMixture.from_paper(paper_model.upper(), **two_groups)
    elif component:
        if has_shape or two_groups:
            raise ValueError(
                "--component defines the groups; omit --mean, --delta, --p, --pi1, --sigma "
                "and --family"
            )
        model = parse_mixture(component, weights)
    elif mean:
        if two_groups or family != "normal":
            raise ValueError("--mean defines normal groups; omit --delta, --p, --pi1 and --family")
        group_weights = parse_weights(weights, len(mean))
        model = tm.NormalMixture([split_numbers(text) for text in mean], group_weights, sigma)
    elif weights:
        raise ValueError("--weights needs --mean or --component; for two groups, use --pi1")
    else:
        model = tm.Mixture(**{"delta": 3} | two_groups, sigma=sigma, family=family)
    result = tm.analyze(model, penalty, trim, sampling, digits, k=k, method=parse_method(method))
    points, dimension = [split_numbers(text) for text in at or ()], int(model.p)
    if any(len(point) != dimension for point in points):
        raise ValueError(f"--at needs {dimension} coordinates, one for each dimension")
    extras, reasons = _compute_extras(result, points, label, matrices)
    if json:
        summary = result.as_dict()
        print(to_json(summary | extras | {"reasons": summary["reasons"] | reasons}, digits))
        return
    tables = [result.table()]
    if names := [name for name in ("influence", "influence2") if extras.get(name) is not None]:
        rows = list(zip(at or (), *(extras[name] for name in names), strict=True))
        tables.append(Table("Influence on the error rate", ("x", *names), rows, digits or 8))
    estimate = "centres" if result.method == "2-means" else "parameters"
    for name, title in (("matrix", "M"), ("covariance", f"Covariance of the {estimate}")):
        if (values := extras.get(name)) is not None:
            tables.append(Table(title, [""] * len(values), values.tolist(), digits or 8))
    print(*tables, sep="\n\n")
    for reason in dict.fromkeys(reasons.values()):
        print_note(f"Left out: {reason}.")


def _compute_extras(
    result: Analysis, points: list[list[str]], label: int | None, matrices: bool
) -> tuple[dict[str, Any], dict[str, str]]:
    """The requested attributes of ``result``, and the reasons for those that do not exist."""
    is_kmeans = result.method == "2-means"
    names = ["influence", "influence2", f"{'center' if is_kmeans else 'parameter'}_influence"]
    names, arguments = names * bool(points), [points] if is_kmeans else [points, label]
    values: dict[str, Any] = {}
    reasons = {}
    for name in names + ["matrix", "covariance"] * matrices:
        try:
            attribute = getattr(result, name)
            values[name] = attribute(*arguments) if name in names else attribute
        except (*NONEXISTENCE_ERRORS, SingularMatrixError) as reason:
            values[name], reasons[name] = None, str(reason)
    return values, reasons
