"""From each row's influence to each independent unit's, with degrees of freedom."""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from multidiscom._typing import Floats, Mask
from multidiscom.missingness.drivers import Split
from multidiscom.missingness.table import NEGLIGIBLE, Table

_EXACT_FIT = 1e-4


def by_subject(table: Table, split: Split, influence: Floats) -> Floats:
    """Join the kept and the blanked share of each row, allowing for the shares being estimated."""
    if split.blanked is None and not split.logistic:
        return influence * split.kept[:, None, None]
    flat = influence.reshape(-1, split.kept.size, influence[0].size)
    joined = split.kept[:, None] * flat[0]
    if split.blanked is not None:
        joined += split.blanked[:, None] * flat[1]
    for features, outcome, chance in split.logistic:
        gain = (table.weight * split.kept)[:, None] * (flat[0] - flat[1:].sum(axis=0))
        information = features.T * (table.weight * chance * (1 - chance)) @ features
        effect = np.linalg.lstsq(information, features.T * (1 - chance) @ gain, 1e-8)[0]
        joined -= (outcome - chance)[:, None] * (features @ effect)
    return joined.reshape(-1, *influence.shape[1:])


def by_unit(
    table: Table,
    kept: Floats,
    design: Floats,
    unexplained: Floats,
    answered: Mask,
    influence: Floats,
    lost: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Return each unit's influence, and each slope's degrees of freedom and one less leverage.

    `design` has the regressors and a constant, and `unexplained` the part of each target that the
    others leave. The degrees of freedom are NaN where a unit that matters is fitted exactly, so
    that its error cannot be seen.
    """
    kept, copies = kept * answered.any(axis=1), table.copies
    gram = design.T * (table.weight * kept) @ design
    gram.flat[:: len(gram) + 1] += NEGLIGIBLE
    whitened = design @ lapack.dtrtri(np.linalg.cholesky(gram).T)[0]
    if table.grouped:
        lost = lost / 2  # the working model's shared errors already make room for some of it
        members = table.members * kept
        retained = np.transpose([_retained(members, whitened, u) for u in unexplained.T])
    else:
        retained = 1 - table.total(kept * np.einsum("ij,ij->i", whitened, whitened))[:, None]
    # A unit that is fitted exactly has no error to inflate, though it may help to fill cells.
    exact = retained[..., None] < _EXACT_FIT
    retained = np.where(exact, 1.0, np.minimum(retained[..., None], 1))

    def total(values: Floats) -> Floats:
        return (copies @ values.reshape(copies.size, -1)).reshape(values.shape[1:])

    # HC2 with nothing lost, and toward the jackknife as the information itself grows uncertain.
    influence = table.total(influence) * np.exp(np.log(retained) * (-0.5 - lost / 2))
    squares = (kept**2 * table.weight / table.subjects)[:, None] * unexplained**2
    if answered[kept > 0].all():
        answered = answered[:, :1]
    shares = table.total(squares[..., None] * answered[:, None])
    size = total(shares)
    if table.grouped:
        freedom = size**2 / (total(shares**2) + 1e-300) - 1
    else:
        freedom = size**2 / (total(shares**2 / retained) + 1e-300)
        if lost.any():  # the design does not show what incomplete rows add, but the influences do
            own = influence**2
            observed = 3 * total(own) ** 2 / (total(own**2) + 1e-300)
            freedom = freedom + lost / 4 * (observed - freedom)
    hidden = (shares * exact).sum(axis=0) > 0.01 * shares.sum(axis=0)
    freedom, zeros = np.where(hidden, np.nan, np.maximum(freedom, 1)), np.zeros(lost.shape)
    influence *= np.sqrt(copies)[:, None, None]
    return influence, freedom + zeros, total(shares * retained) / (size + 1e-300) + zeros


def _retained(members: csr_array, whitened: Floats, unexplained: Floats) -> Floats:
    """Return the share of the variance of each group's score that survives the fit.

    As in CR2 this is under a working model: errors have a part of their own, and an equal one
    that their group shares.
    """
    scores, sums = members @ (whitened * unexplained[:, None]), members @ whitened
    own, shared = members @ unexplained**2, members @ unexplained
    left = own - (scores**2).sum(axis=1) + shared**2 - 2 * shared * (scores * sums).sum(axis=1)
    left += (scores @ (sums.T @ sums) * scores).sum(axis=1)
    return (left + 1e-300) / (own + shared**2 + 1e-300)
