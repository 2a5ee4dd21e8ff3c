"""Evidence from a derivation's comparison of a printed formula with the derived one."""

from twomeans.paper.audit.context import AuditContext
from twomeans.paper.audit.evidence import Criterion, Evidence, Identical
from twomeans_derive.derivation import Comparison

SIMPLIFICATION = "The printed formula is compared with the derived one by simplification."


def require_identity(comparison: Comparison) -> Identical:
    """The criterion that both sides are equal under the comparison's condition, if it has one."""
    sides = comparison.printed, comparison.derived
    return Identical(*(side.subs(comparison.substitution) for side in sides))


def compare_formula(
    context: AuditContext, derivation: str, label: str, *criteria: Criterion, note: str = ""
) -> Evidence:
    """The evidence on a formula that needs no condition; ``note`` describes ``criteria``."""
    comparison = context.get_comparison(derivation, label)
    return Evidence(
        f"{SIMPLIFICATION} See the derivation {derivation}. {note}".strip(),
        [Identical(comparison.printed, comparison.derived), *criteria],
    )


def describe_conditional_identity(identity: Identical, condition: str, derivation: str) -> str:
    outcome = "proves it" if identity.holds else "fails to prove it even"
    return f"The derivation {derivation} {outcome} if {condition}."
