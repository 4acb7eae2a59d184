"""A count, negative binomial with a log link. Its thresholds are minus an intercept, and α."""

from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import betainc, betaln, digamma, expit, ndtri

from multidiscom._guards import NEGLIGIBLE, STEP, TINY
from multidiscom._typing import Floats, Mask
from multidiscom.exceptions import InputError
from multidiscom.families.linked import Linked
from multidiscom.families.measures import r_squared
from multidiscom.families.parts import Cohort, Column, Event, Law, Plan, Readings, Record, Start
from multidiscom.families.truncation import LOG_ROOT, NARROW, log_mass

_LEAST = 1e-4  # of an estimated α, whose derivative loses its digits below that
_MEAN = -1.0  # as a count, it asks for the mean in the place of a probability
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


@dataclass(frozen=True)
class Count(Linked):
    """A number of events, with the variance μ + αμ² about a mean μ. Its coefficients are log rates.

    Parameters
    ----------
    exposure : str, int or None, default=None
        The column of Y that the mean is proportional to, such as years of follow-up. A prediction
        is for the exposure in that column of the new rows or, if they lack it, for one unit.
    dispersion : float or None, default=None
        α, which None estimates. Zero is Poisson regression.

    Examples
    --------
    >>> from multidiscom import Count, MultiDISCOMCV
    >>> model = MultiDISCOMCV(families={"falls": Count(exposure="years")})
    """

    exposure: str | int | None = None
    dispersion: float | None = None
    _: KW_ONLY
    noise: float = field(default=1.0, repr=False)  # about that of a log count, to scale the solver

    name = "count"
    roles = given = ("exposure",)
    has_intercept, stretches = True, False

    def __post_init__(self) -> None:
        alpha = self.dispersion
        if alpha is not None and not (isinstance(alpha, Real) and 0 <= alpha < np.inf):
            raise InputError(f"Count's dispersion must be None, or zero or more; got {alpha!r}.")

    @property
    def declared(self) -> Self:
        return replace(self, noise=1.0)

    @property
    def spread(self) -> float:
        return self.noise

    @property
    def ratio(self) -> str:
        return "rate ratio"

    @property
    def scale(self) -> str:
        return "log rate ratio"

    @property
    def places(self) -> list[str]:
        return ["intercept", "dispersion"][: 1 + (self.dispersion is None)]

    @property
    def plan(self) -> Plan:
        run = -np.arange(len(self.places))
        return Plan(0 * run, run, _LEAST)

    def read_given(self, response: str, **others: Column) -> dict[str, Floats]:
        marks = super().read_given(response, **others)
        for role, values in marks.items():
            what = f"an exposure in {others[role].name!r} that is zero, negative or infinite"
            others[role].refuse(response, (values <= 0) | np.isinf(values), what)
        return marks

    def read(self, column: Column, **others: Column) -> Record:
        count, marks = column.numbers(), self.read_given(column.name, **others)
        column.refuse(column.name, (count < 0) | np.isinf(count), "a negative or infinite count")
        column.refuse(column.name, np.abs(count - count.round()) > NEGLIGIBLE, "a fractional count")
        return Record(count.round() + 0 * marks.get("exposure", 0), marks)

    def settle(self, y: Record, cohort: Cohort, response: str) -> Self:
        y, weight = y.take(y.seen), cohort.weight[y.seen]
        if not weight @ y.value > 0:
            raise InputError(f"Response {response!r} has no count above zero. Remove it.")
        # The Poisson part, and what the logarithms show beyond it.
        logs = np.log((y.value + 1) / (self.baseline(y, weight) * _exposure(y.marks) + 1))
        squares = (logs - np.average(logs, weights=weight)) ** 2
        return replace(
            self, noise=float(np.sqrt((weight @ squares) / weight.sum() + _per(y, weight)))
        )

    def readings(self, y: Record) -> list[Readings]:
        """Each row reads minus its log mean with no predictor, and α."""
        shape, size = (y.value.size, 2, 1), len(self.places)
        offset, weight = np.full(shape[:2], float(self.dispersion or 0)), np.zeros(shape)
        offset[:, 0], weight[y.seen, :size] = (
            np.where(y.seen, -np.log(_exposure(y.marks)), np.inf),
            1,
        )
        return [Readings(offset, np.indices(shape)[1] % size, weight, y.value[:, None])]

    def start(self, y: Record, weight: Floats) -> Start:
        y, weight = y.take(y.seen), weight[y.seen]
        rate = float(self.baseline(y, weight))
        alpha = max(self.noise**2 - _per(y, weight), _LEAST) if rate > 0 else _LEAST
        cuts = np.array([-np.log(rate if rate > 0 else NEGLIGIBLE), alpha])
        return Start(0.0, cuts[: len(self.places)], rate > 0)

    @np.errstate(over="ignore", invalid="ignore")  # in a wild trial step, which is then refused
    def scores(self, mean: Floats, hidden: Floats, local: Floats, fixed: Floats) -> Floats:
        """The probability is exact. Where it lies on the copula's scale is `_interval`'s."""
        found = np.zeros((len(mean), 3, 5))
        found[:, :2, 0] = -np.inf, np.inf
        logs, y = mean - local[:, 0], fixed[:, 0]
        found[y == _MEAN, 2] = 0, 1, 0.5, -1, 0
        found[y == _MEAN, 2, 0] = (logs + hidden / 2)[y == _MEAN]
        rows = np.isfinite(logs) & (y >= 0)
        given = np.array([logs, np.maximum(hidden, 0), np.maximum(local[:, 1], NEGLIGIBLE)])[
            :, rows
        ]
        ends = _interval(y[rows], *given)
        log_p = log_mass(*ends[:, 0])
        pulls = np.exp(-0.5 * ends[:, :1] ** 2 - LOG_ROOT - log_p) * ends[:, 1:]
        extra = _log_chance(y[rows], *given) - np.vstack((log_p, pulls[1] - pulls[0]))
        both = np.concatenate((ends, extra[None])).transpose(2, 0, 1)
        found[rows] = both[..., [0, 1, 2, 1, 3]] * [1, 1, 1, -1, 1]
        return found

    def forecast(self, law: Law) -> Floats:
        """Return the mean for one unit of exposure."""
        return np.exp(law.mean[:, 0] + law.hidden[:, 0, 0] / 2 - law.thresholds[0])

    def predict(self, law: Law) -> Floats:
        return self.forecast(law) * _exposure(law.marks)

    def quantile(self, law: Law, share: float) -> Floats:
        """It is that of the negative binomial with the same mean and variance."""
        from scipy.stats import nbinom  # slow to import

        alpha = law.thresholds[-1] if self.dispersion is None else self.dispersion
        alpha = _matched(max(alpha, NEGLIGIBLE), law.hidden[:, 0, 0])
        return nbinom.ppf(share, 1 / alpha, 1 / (1 + alpha * self.predict(law)))

    def baseline(self, y: Record, weight: Floats) -> Floats:
        return np.asarray(weight @ y.value / (np.sum(weight * _exposure(y.marks)) or np.nan))

    def residuals(self, y: Record, law: Law) -> Floats:
        return y.value - self.forecast(law) * _exposure(y.marks)

    def measures(self, y: Record, forecast: Floats, weight: Floats) -> dict[str, float]:
        """The R² is against one rate for all, since the exposure is no predictor's doing."""
        plain, fitted = (rate * _exposure(y.marks) for rate in (self.baseline(y, weight), forecast))
        return dict.fromkeys(("score", "r2"), r_squared(y.value - plain, fitted - plain, weight))

    def tally(self, y: Record) -> dict[str, float]:
        return {"counted": y.value.sum()} | {role: each.sum() for role, each in y.marks.items()}

    def describe(self) -> str:
        law = "Poisson" if self.dispersion == 0 else "negative binomial"
        per = f" in proportion to {self.exposure}" * (self.exposure is not None)
        return f"a {law} count{per}, with log rate ratios as coefficients"

    def sides(self, y: Record) -> Mask:
        return (y.value > 0)[None]

    def counted(self, y: Record) -> Floats:
        return np.nan_to_num(y.value)[None]

    def events(self, y: Record, weight: Floats, horizon: Any, response: str) -> list[Event]:
        per = f" per unit of {self.exposure}" * (self.exposure is not None)
        return [Event(f"mean{per}", [Record(np.full(weight.size, _MEAN))])]


def _exposure(marks: Any) -> Any:
    return marks.get("exposure", 1.0)


def _per(y: Record, weight: Floats) -> float:
    return float(weight.sum() / (weight @ y.value))


def _matched(alpha: Any, hidden: Floats) -> Floats:
    """Return the α that gives the variance of a count whose log mean has the variance `hidden`."""
    return alpha + (1 + alpha) * np.expm1(hidden)


def _constant(y: Floats, size: Floats) -> Floats:
    return -betaln(size, y + 1) - np.log(y + size)


def _interval(y: Floats, logs: Floats, hidden: Floats, alpha: Floats) -> Floats:
    """Return the normal scores of y - 1 and y under the `_matched` law, and their three slopes."""
    wider = _matched(alpha, hidden)
    size = np.exp(np.c_[[0, 0, -STEP]]) / wider
    odds = logs + hidden / 2 + [[0], [STEP], [0]] - np.log(size)
    high = y > size[0] * np.exp(odds[0])  # then the upper tail is the one to compute
    sign, near = np.where(high, -1, 1), np.where(high, y + 1, np.maximum(y, 1))
    tail = betainc(np.where(high, near, size), np.where(high, size, near), expit(-sign * odds))
    own = np.exp(y * odds - (y + size) * np.logaddexp(0, odds) + _constant(y, size))
    tails = tail * (y > 0) + np.array([high, ~high])[:, None] * own
    lower, upper = sign * ndtri(np.clip(tails, TINY, 1 - NEGLIGIBLE))
    short = np.maximum(NARROW - (upper - lower), 0) / 2
    ends = np.array([lower - short, upper + short])
    of_mean, of_alpha = (ends[:, 1:] - ends[:, :1]).swapaxes(0, 1) / STEP
    of_alpha *= np.exp(hidden) / wider
    found = np.stack((ends[:, 0], of_mean, of_mean / 2 + of_alpha * (1 + alpha), of_alpha), 1)
    found[0][:, y == 0] = [[-np.inf], [0], [0], [0]]
    return found


def _log_chance(y: Floats, logs: Floats, hidden: Floats, alpha: Floats) -> Floats:
    """Return a count's log probability and its three slopes, by adaptive Gauss-Hermite rules."""
    size, root = 1 / alpha, np.sqrt(hidden)
    nodes, weights = (_NODES, _WEIGHTS) if hidden.any() else (np.zeros(1), np.exp([LOG_ROOT]))
    # The log mean is logs + root × u. Newton's method starts where the count alone would put it.
    mode = root * (np.log(y + 0.5) - logs) / (hidden + alpha + 1 / (y + 0.5)) * (y > 0)
    for _ in range(nodes.size // 2 + 1):
        share = expit(logs + root * mode - np.log(size))
        curvature = 1 + hidden * (y + size) * share * (1 - share)
        mode += (root * (y - (y + size) * share) - mode) / curvature
    u = mode + nodes[:, None] / np.sqrt(curvature)
    odds = logs + root * u - np.log(size)
    soft = np.logaddexp(0, odds)
    share = np.exp(odds - soft)
    terms = y * odds - (y + size) * soft + (nodes[:, None] ** 2 - u**2) / 2
    posterior = weights[:, None] * np.exp(terms - (top := terms.max(axis=0)))
    total, score = posterior.sum(axis=0), y - (y + size) * share
    of_size = digamma(y + size) - digamma(size) - soft - score / size
    slopes = score, (score**2 - (y + size) * share * (1 - share)) / 2, -(size**2) * of_size
    constant = _constant(y, size) - LOG_ROOT - np.log(curvature) / 2
    return np.vstack((top + np.log(total) + constant, (posterior * slopes).sum(axis=1) / total))
