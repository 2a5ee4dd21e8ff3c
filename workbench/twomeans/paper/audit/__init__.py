"""A computed verdict on each claim of Ruwet and Haesbroeck's paper, and of Ruwet's slides."""

from twomeans.paper.audit.claim import Claim
from twomeans.paper.audit.result import Audit, audit

__all__ = ["Audit", "Claim", "audit"]
