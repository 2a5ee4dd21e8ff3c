"""A separate module, so that catching the error does not import SymPy."""


class FormulaError(ValueError):
    """A penalty or family formula that cannot be parsed or used.

    Examples
    --------
    >>> import twomeans as tm
    >>> try:
    ...     tm.a_loss(3, penalty="3")
    ... except tm.FormulaError as error:
    ...     print("it is constant" in str(error))
    True
    """
