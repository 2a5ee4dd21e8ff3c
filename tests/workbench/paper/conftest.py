import pytest

from twomeans.paper.audit import audit, result
from twomeans.paper.audit.context import AuditContext


@pytest.fixture(scope="session")
def audit_run():
    """One whole audit, the progress that it reported, and its context with every result cached."""
    steps, contexts = [], []

    def create_context(*arguments):
        contexts.append(AuditContext(*arguments))
        return contexts[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(result, "AuditContext", create_context)
        return audit(progress=lambda *step: steps.append(step)), steps, contexts[0]


@pytest.fixture(scope="session")
def audit_result(audit_run):
    return audit_run[0]


@pytest.fixture(scope="session")
def audit_context(audit_run):
    return audit_run[2]
