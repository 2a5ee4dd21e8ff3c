"""The results of ``tm.simulate``."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from twomeans.display import Table, Tabular
from twomeans_numeric.core.errors import UndefinedResultError
from twomeans_numeric.core.monte_carlo import compute_standard_error
from twomeans_numeric.core.types import FloatArray
lazy from twomeans_numeric.simulation.design import Design
lazy from twomeans_numeric.simulation.experiment import Replicates


class _BayesErrorRate:
    """A field that holds None where the rate is not known, and then raises as it is read."""

    def __get__(self, instance: object, owner: type) -> float:
        value: float | None = None if instance is None else vars(instance)["bayes_error_rate"]
        if value is None:
            raise UndefinedResultError(
                "the Bayes error rate of this model is an integral over more than two coordinates"
            )
        return value

    def __set__(self, instance: object, value: float | None) -> None:
        vars(instance)["bayes_error_rate"] = value


@dataclass(frozen=True, repr=False, eq=False)
class ErrorRates(Tabular):
    """The population error rates of one method's rules, one for each replicate.

    Attributes
    ----------
    method : str
        "2-means", "fisher" or "logistic".
    error_rates : ndarray of shape (replicates,)
        The exact error rate of each fitted rule on the uncontaminated population.
    n : int
        The number of rows in a sample.
    bayes_error_rate : float
        The lowest error rate of any rule. Where `analyze` cannot give it, reading it raises.

    Examples
    --------
    >>> import twomeans as tm
    >>> rates = tm.simulate("IN", delta=3, replicates=200, methods="fisher")["fisher"]
    >>> rates.error_rates.shape
    (200,)
    >>> print(f"{rates.mean:.3f} ± {rates.se:.4f}")
    0.074 ± 0.0003
    """

    method: str
    error_rates: FloatArray
    n: int
    bayes_error_rate: _BayesErrorRate = _BayesErrorRate()

    @property
    def mean(self) -> float:
        """The mean error rate, ER_n."""
        return float(self.error_rates.mean())

    @property
    def sd(self) -> float:
        """The standard deviation of the error rates."""
        return float(self.error_rates.std(ddof=1))

    @property
    def se(self) -> float:
        """The Monte-Carlo standard error of ``mean``."""
        return float(compute_standard_error(self.error_rates))

    @property
    def loss(self) -> float:
        """The scaled excess n (ER_n - ER_opt), which tends to A-Loss if the method is optimal."""
        return self.n * (self.mean - self.bayes_error_rate)

    @property
    def loss_se(self) -> float:
        """The Monte-Carlo standard error of ``loss``."""
        return self.n * self.se

    def summary(self) -> dict[str, Any]:
        """Collect the summary statistics.

        Returns
        -------
        dict
            The values of ``mean``, ``sd``, ``se``, ``loss`` and ``loss_se``.

        Examples
        --------
        >>> import twomeans as tm
        >>> list(tm.simulate("IN", delta=3, replicates=10)["fisher"].summary())
        ['mean', 'sd', 'se', 'loss', 'loss_se']
        """
        return {name: getattr(self, name, None) for name in ("mean", "sd", "se", "loss", "loss_se")}

    def table(self) -> Table:
        """Build the table that ``print`` and notebooks show.

        Returns
        -------
        Table
            One row, with the values of ``summary``.

        Examples
        --------
        >>> import twomeans as tm
        >>> tm.simulate("IN", delta=3, replicates=10)["fisher"].table().title
        'Error rate of fisher'
        """
        summary = self.summary()
        return Table(f"Error rate of {self.method}", list(summary), [list(summary.values())], 4)


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Tabular):
    """The result of ``simulate``. Indexing by a method's name gives its ``ErrorRates``.

    Attributes
    ----------
    settings : mapping
        The model and the arguments of the simulation.
    methods : mapping of str to ErrorRates
        The error rates of each method.
    bayes_error_rate : float
        The lowest error rate of any rule. Where `analyze` cannot give it, reading it raises.
    separable : float or None
        The fraction of samples that a hyperplane separates; None unless "logistic" was fitted.

    Examples
    --------
    >>> import twomeans as tm
    >>> result = tm.simulate("IN", delta=3, replicates=10)
    >>> list(result)
    ['2-means', 'fisher', 'logistic']
    >>> round(result.bayes_error_rate, 4)
    0.0668
    """

    settings: Mapping[str, Any]
    methods: Mapping[str, ErrorRates]
    bayes_error_rate: _BayesErrorRate = _BayesErrorRate()
    separable: float | None = None

    def __getitem__(self, method: object) -> ErrorRates:
        return self.methods[" ".join(str(method).split())]

    def __iter__(self) -> Iterator[str]:
        return iter(self.methods)

    def summary(self) -> dict[str, Any]:
        """Collect the settings and the summary statistics, as ``--json`` prints them.

        Returns
        -------
        dict
            The settings, "bayes_error_rate", "separable", and each method's summary in "methods".

        Examples
        --------
        >>> import twomeans as tm
        >>> summary = tm.simulate("IN", delta=3, replicates=10, methods="fisher").summary()
        >>> summary["n"], list(summary["methods"])
        (100, ['fisher'])
        """
        return {
            **self.settings,
            "bayes_error_rate": getattr(self, "bayes_error_rate", None),
            "separable": self.separable,
            "methods": {name: rates.summary() for name, rates in self.methods.items()},
        }

    def table(self) -> Table:
        """Build the table that ``print`` and notebooks show.

        Returns
        -------
        Table
            A row for the Bayes rule, and one for each method.

        Examples
        --------
        >>> import twomeans as tm
        >>> [row[0] for row in tm.simulate("IN", delta=3, replicates=10).table().rows]
        ['bayes', '2-means', 'fisher', 'logistic']
        """
        title = ", ".join(
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.settings.items()
        )
        if self.separable is not None:
            title += f"; {self.separable:.1%} of the samples are separable"
        columns = ("method", "mean error rate", "SD", "SE", "n(ER - Bayes)", "its SE")
        rows = [[name, *rates.summary().values()] for name, rates in self.methods.items()]
        return Table(
            title,
            columns,
            [["bayes", getattr(self, "bayes_error_rate", None), *[None] * 4], *rows],
            4,
        )


def build_simulation(design: Design, replicates: Replicates) -> Simulation:
    experiment, bayes = design.experiment, design.bayes_error_rate
    methods = {
        name: ErrorRates(name, rates, experiment.n, bayes)
        for name, rates in zip(experiment.methods, replicates.error_rates, strict=True)
    }
    separable = float(replicates.separable.mean()) if "logistic" in methods else None
    return Simulation(design.settings, methods, bayes, separable)
