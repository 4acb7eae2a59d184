"""Real block-missing data that ships with the package."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

__all__ = ["Example", "load_nhanes"]

NHANES_CSV = Path(__file__).with_name("nhanes.csv")
NHANES_CREDIT = (
    "National Health and Nutrition Examination Survey 2017-2018, CDC/NCHS (public domain), "
    "as compiled by Russ Poldrack in the Python package nhanes 0.5.1."
)
NHANES_RESPONSES = ("systolic_bp", "diastolic_bp", "hdl", "hba1c")
_NHANES_MODALITIES = {  # the first and the last column of each
    "interview": ("age", "vigorous_recreation"),
    "body": ("weight_kg", "waist_cm"),
    "dxa": ("trunk_fat_g", "total_fat_pct"),
    "diet": ("energy_kcal", "alcohol_g"),
    "metals": ("lead_ugdl", "manganese_ugl"),
}


@dataclass(frozen=True, eq=False)
class Example:
    """A data set, as one table and as one table per modality.

    Attributes
    ----------
    X : DataFrame of shape (n, p)
        Predictors, indexed by subject. NaN is missing.
    Y : DataFrame of shape (n, q)
        Responses, with the same index.
    modalities : dict
        Each modality's column names.
    tables : dict of DataFrame
        `X` split by modality. Each table has only the subjects with that modality.
    credit : str
        The source, to be named wherever the data is used.
    """

    X: pd.DataFrame
    Y: pd.DataFrame
    modalities: dict[str, list[str]]
    tables: dict[str, pd.DataFrame]
    credit: str

    def __repr__(self) -> str:
        return (
            f"{textwrap.fill(self.credit, 96)}\n"
            f"X: {len(self.X):,} subjects, {self.X.shape[1]} predictors in "
            f"{', '.join(self.modalities)}\nY: {', '.join(self.Y)}"
        )


def load_nhanes() -> Example:
    """Load 3,247 adults aged 20 to 59 from NHANES 2017-2018, with their real gaps.

    The four responses are systolic and diastolic blood pressure (mmHg), HDL cholesterol (mg/dL)
    and HbA1c (%). The 31 predictors come from the interview, the body measurements, a DXA scan,
    one 24-hour diet recall, and blood metals.

    Returns
    -------
    Example
        With `X`, `Y`, `modalities`, `tables` and `credit`.

    Notes
    -----
    The survey's weights are not included, so results describe this sample and not the US
    population. `multidiscom/datasets/README.md` gives each column's coding and the terms of use.

    Examples
    --------
    >>> from multidiscom.datasets import load_nhanes
    >>> data = load_nhanes()
    >>> data.X.shape, data.tables["dxa"].shape
    ((3247, 31), (2610, 3))
    """
    table = pd.read_csv(NHANES_CSV, index_col="id").astype(float)
    modalities = {name: list(table.loc[:, a:b]) for name, (a, b) in _NHANES_MODALITIES.items()}
    return Example(
        X=table.drop(columns=list(NHANES_RESPONSES)),
        Y=table[list(NHANES_RESPONSES)],
        modalities=modalities,
        tables={name: table[columns].dropna(how="all") for name, columns in modalities.items()},
        credit=NHANES_CREDIT,
    )
