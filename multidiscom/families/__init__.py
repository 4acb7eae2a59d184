"""Response families: what a cell says of a latent normal response, and how to predict it."""

from multidiscom.families.base import FAMILIES, Family
from multidiscom.families.binary import Binary
from multidiscom.families.censored import Censored
from multidiscom.families.classes import Classes
from multidiscom.families.continuous import Continuous
from multidiscom.families.count import Count
from multidiscom.families.layout import Layout
from multidiscom.families.ordinal import Ordinal
from multidiscom.families.parts import Cells, Law, Record
from multidiscom.families.survival import Survival

__all__ = [
    "FAMILIES",
    "Binary",
    "Cells",
    "Censored",
    "Classes",
    "Continuous",
    "Count",
    "Family",
    "Law",
    "Layout",
    "Ordinal",
    "Record",
    "Survival",
]
