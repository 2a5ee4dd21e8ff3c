"""Section 2 of the paper: the procedure, its model, and Conjecture 1."""

from dataclasses import replace

import numpy as np
import sympy as sp
from scipy import stats

from twomeans.paper.audit.claim import CheckRegistry
from twomeans.paper.audit.conjecture import check_ball_geometry
from twomeans.paper.audit.context import AuditContext, build_cubature
from twomeans.paper.audit.evidence import (
    Close,
    Evidence,
    Identical,
    Less,
    compare_numbers,
    format_numbers,
)
from twomeans_derive.calculus.boundary import differentiate_integral
from twomeans_derive.calculus.integrals import RegionIntegral, expand_integrals
from twomeans_derive.calculus.spherical import derive_normalizing_constant
from twomeans_derive.estimators import kmeans
from twomeans_derive.formulas.forms import r
from twomeans_derive.notation import center, p, u
from twomeans_derive.propositions import cells, printed, rule
from twomeans_numeric.reference.direct import compute_distances

CHECKS = CheckRegistry()


@CHECKS.register(
    "equation (1)", "The centres minimise the mean penalty of the distance to the nearer one."
)
def check_objective_minimum(context: AuditContext) -> Evidence:
    steps = np.vstack([np.zeros(4), np.eye(4), -np.eye(4)]).reshape(-1, 2, 2) / 10
    increases = []
    for penalty, power in (("means", 2), ("medoids", 1)):
        result = context.analyze_mixture(pi1=0.4, penalty=penalty)
        points, masses = build_cubature(result)
        minimum, *perturbed = (
            masses @ compute_distances(points, centers).min(axis=1) ** power
            for centers in result.centers + steps
        )
        increases.append(min(perturbed) - minimum)
    return Evidence(
        "A definition. By direct quadrature, moving any coordinate of the computed centres by 0.1 "
        f"changes it by at least {format_numbers(increases, 2)} for 2-means and 2-medoids.",
        [Less(0, increases)],
    )


@CHECKS.register(
    "section 2", "A penalty with a bounded derivative gives the centres bounded influence."
)
def check_bounded_center_influence(context: AuditContext) -> Evidence:
    growth = []
    for penalty in ("medoids", "huber(1)", "log-cosh"):
        result = context.analyze_mixture(3, 1, 0.4, penalty)
        near, far = abs(result.center_influence([[1e3], [1e9]]))
        growth.append(far.max() / near.max())
    return Evidence(
        "From x = 1e3 to 1e9 the influence under the medoid, Huber and log-cosh penalties changes "
        f"by the factors {format_numbers(growth)}. The centres must be unique, and M regular.",
        [Less(growth, 1.01)],
    )


@CHECKS.register(
    "equation (2)", "The nearer centre is decided by the sign of A'x + b, with A and b as given."
)
def check_linear_rule(context: AuditContext) -> Evidence:
    centers = [sp.Matrix([center[i], kmeans.transverse_center[i]]) for i in kmeans.CLUSTERS]
    return Evidence(
        "A and b are compared with the coefficients of the difference of the squared distances.",
        list(map(Identical, printed.build_rule(*centers), rule.get_rule(*centers), strict=True)),
    )


@CHECKS.register("equation (3)", "At the optimum, ω(x − T) integrates to zero over each cluster.")
def check_first_order_conditions(context: AuditContext) -> Evidence:
    identities = []
    for i in kmeans.CLUSTERS:
        terms = (
            differentiate_integral(cells.get_loss(j), cells.get_cell(j, False), center[i])
            for j in kmeans.CLUSTERS
        )
        gradient = sum(cells.reduce_integrals(j, term) for j, term in enumerate(terms, 1))
        condition = cells.reduce_integrals(i, RegionIntegral(kmeans.CELL[i], cells.get_score(i, u)))
        identities.append(
            Identical(expand_integrals(gradient + condition, cells.POLAR_VARIABLES), sp.S.Zero)
        )
    return Evidence(
        "The objective is differentiated with its moving boundary, and compared with minus these "
        "integrals. See the derivation conditions.",
        identities,
    )


@CHECKS.register("section 2", "For the penalty x², each centre is the mean of its cluster.")
def check_cluster_means(context: AuditContext) -> Evidence:
    result = context.analyze_mixture(3, 1, 0.4)
    clusters = build_cubature(result, high=result.cutoff), build_cubature(result, low=result.cutoff)
    means = [masses @ points / masses.sum() for points, masses in clusters]
    return compare_numbers("The centres against the clusters' means", result.centers, means)


@CHECKS.register(
    "section 2", "Conditions (3) survive where the gradient is missing at a few points."
)
def check_nonsmooth_conditions(context: AuditContext) -> Evidence:
    result = context.analyze_mixture(3, 1, 0.4, "medoids")
    points, masses = build_cubature(result, high=result.cutoff)
    left_mass = masses[points[:, 0] < result.centers[0, 0]].sum()
    return compare_numbers(
        "A 2-medoids centre against its cluster's median", 2 * left_mass, masses.sum()
    )


@CHECKS.register(
    "section 2", "The 2-means centres are a maximum likelihood estimate under normal groups."
)
def check_maximum_likelihood(context: AuditContext) -> Evidence:
    result = context.analyze_mixture(3, 1)
    points, masses = build_cubature(result)
    locations = result.centers[1, 0] + np.array([0, -0.01, 0.01])
    log_densities = [stats.norm.logpdf(points, sign * locations) for sign in (-1, 1)]
    classification, mixture = (
        masses @ combine(*log_densities) for combine in (np.maximum, np.logaddexp)
    )
    changes = [values[1:] - values[0] for values in (classification, mixture)]
    return Evidence(
        f"Moving the centres ±{locations[0]:.4f} of groups at ±1.5 inwards and outwards by 0.01 "
        f"changes the classification log-likelihood by {format_numbers(changes[0], 2)}, and the "
        f"mixture log-likelihood by {format_numbers(changes[1], 2)}.",
        required=[Less(changes[0], 0)],
        general=[Less(changes[1], 0)],
        correction="It holds for the classification likelihood, with the memberships as "
        "parameters, which is that of the work cited.",
    )


@CHECKS.register(
    "section 2", "The two generators given define the normal and the Student distribution."
)
def check_generators(context: AuditContext) -> Evidence:
    point = np.array([0.3, -1.2, 2.0])
    densities = [
        float((derive_normalizing_constant(generator) * generator).subs({p: 3, r: point @ point}))
        for generator in (
            printed.build_normal_generator(r),
            printed.build_student_generator(r, sp.Integer(4)),
        )
    ]
    distributions = stats.multivariate_normal(np.zeros(3)), stats.multivariate_t(np.zeros(3), df=4)
    expected = [distribution.pdf(point) for distribution in distributions]
    return compare_numbers("K g against SciPy's densities at p = 3", densities, expected)


@CHECKS.register(
    "section 2", "Under model (M) the 2-means centres lie on the axis through the groups."
)
def check_means_on_axis(context: AuditContext) -> Evidence:
    outcomes = context.conjecture.outcomes
    is_off_axis = [o.margin < 0 for o in outcomes if o.problem.penalty.degree == 2]
    return Evidence(
        f"A tilted pair wins in {sum(is_off_axis)} of {len(is_off_axis)} models searched.",
        [Close(is_off_axis, False)],
    )


@CHECKS.register(
    "Conjecture 1",
    "Under model (M) the centres of every generalized 2-means lie on that axis.",
    rank=4,
)
def check_conjecture(context: AuditContext) -> Evidence:
    search = context.conjecture
    is_off_axis = [o.margin < 0 for o in search.outcomes] + [e.refutes for e in search.examples]
    hand_proof = (
        "for any p ≥ 2 and π₁, take uniform balls of radius 8 at Δ = 8, and a penalty that steps "
        "from 0 to 1 at 3. Two disjoint balls of radius 3 fit into the groups' overlap about "
        "(0, ±3), and not on the axis."
    )
    return Evidence(
        f"{search.format_examples()} {search.format_supported_classes()}",
        [Close(is_off_axis, False)],
        headline="Conjecture 1 fails for some steep or bounded penalties with non-normal groups.",
        hand_proof=hand_proof if check_ball_geometry() else "",
    )


CHECKS.add_uncheckable(
    "section 2",
    "The authors' simulations support the conjecture.",
    "The penalties and models that were simulated are not given.",
)


@CHECKS.register(
    "section 2", "Under model (M), 2-means reduces to the univariate problem along the axis."
)
def check_univariate_reduction(context: AuditContext) -> Evidence:
    means, medoids = (
        [context.analyze_mixture(3, p, 0.4, penalty, "student(5)").centers[:, 0] for p in (5, 1)]
        for penalty in ("means", "medoids")
    )
    evidence = compare_numbers("Student groups at p = 5 against their marginal", means[0], means[1])
    error = Close(medoids[0], medoids[1]).relative_error
    note = f"For 2-medoids, of which it is not claimed, it is {error:.1g}."
    return replace(evidence, summary=f"{evidence.summary} {note}")
