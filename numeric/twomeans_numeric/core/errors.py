"""The reasons why a valid request has no result."""


class UndefinedResultError(ValueError, AttributeError):
    """The result does not exist, or cannot be computed.

    It is an ``AttributeError`` too, so that ``hasattr`` is false for such an attribute of a result.
    """


class MomentError(UndefinedResultError):
    """An integral that the result needs is infinite.

    Examples
    --------
    >>> import twomeans as tm
    >>> try:
    ...     tm.a_loss(3, family="student(4)", method="fisher")
    ... except tm.MomentError as error:
    ...     print("moment of order 4" in str(error))
    True
    """


class NotOptimalError(UndefinedResultError):
    """The rule is not the Bayes rule, so it has no IF2 and no asymptotic loss.

    Examples
    --------
    >>> import twomeans as tm
    >>> hasattr(tm.analyze(tm.Mixture(3, pi1=0.4)), "a_loss")
    False
    """


class NotUniqueError(UndefinedResultError):
    """The optimal centres are not unique, so they have no influence function.

    Examples
    --------
    >>> import twomeans as tm
    >>> hasattr(tm.analyze(tm.NormalMixture([-3, 3], [0.5, 0.5]), k=3), "covariance")
    False
    """


class PrecisionError(UndefinedResultError):
    """No supported working precision gives the promised accuracy.

    Examples
    --------
    >>> import twomeans as tm
    >>> try:
    ...     tm.analyze(tm.Mixture(3, p=100), penalty="1 - exp(-x^2)")
    ... except tm.PrecisionError as error:
    ...     print("too flat" in str(error))
    True
    """


class EvaluationLimitError(PrecisionError):
    """Quadrature exceeded its limit on nodes, which a higher precision would exceed too."""


class RootNotFoundError(EvaluationLimitError):
    """The search for a root failed for a reason other than rounding."""


# What a request raises when its result does not exist.
NONEXISTENCE_ERRORS = (MomentError, NotOptimalError, NotUniqueError)
