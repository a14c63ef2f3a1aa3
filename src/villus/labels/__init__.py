"""Label tables, importers of public data sets, and splits by patient."""

from villus.labels.splits import fold_by_patient, split_by_patient
from villus.labels.table import UNKNOWN, Labels, LabelTable, read_labels

__all__ = ["UNKNOWN", "LabelTable", "Labels", "fold_by_patient", "read_labels", "split_by_patient"]
