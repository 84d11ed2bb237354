"""The vocabulary of column roles, and the selection of the clinical variables that can be tested."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from omitype.clinical.categories import as_categories
from omitype.identifiers.headers import matches_header, normalize_header, split_words
from omitype.identifiers.matching import match_pattern

MISSING_CODES = {"", "unknown", "stage x", "not assessed", "cannot be assessed", "not evaluated", "not applicable"}
# An integer column with at most this many distinct values is categorical.
MAX_INTEGER_CODES = 10
MAX_CATEGORIES = 100
# Tumour, node, metastasis, grade and resection codes, in which X means "not assessed".
_STAGING_CODE = re.compile(r"(?:[acpry]{0,2}|stage )([tnmgr])(x|[0-4].*)")

# The survival patterns match a normalized header without its time unit.
TIME_UNIT = re.compile(r"(?:in)?(day|month|year|week)s?|(?<=os|fs|me)(mo|mos|yrs?|d|m|y)$")
_ENDPOINT_NAMES = {
    "os": r"os|overallsurvival|overall|survival|surv",
    "dss": r"dss|css|(disease|cancer)specificsurvival",
    "pfi": r"pfi",
    "pfs": r"pfs|progressionfree(survival)?",
    "dfs": r"dfs|diseasefree(survival)?",
    "dfi": r"dfi",
    "rfs": r"rfs|(relapse|recurrence)free(survival)?",
    "efs": r"efs|eventfree(survival)?",
    "dmfs": r"dmfs",
}
_STATUS_SUFFIX = r"(status|events?|ind|indicator|flag|observed|occurred|code)*"
_CENSORING = r"(is)?(cens(or|ored|oring|orship)?|cnsr)"
TIME_HEADERS = {
    endpoint: re.compile(rf"(t|time)?({names})(times?|duration|length)?") for endpoint, names in _ENDPOINT_NAMES.items()
}
STATUS_HEADERS = {
    endpoint: re.compile(rf"(e|event|status)?({names}){_STATUS_SUFFIX}") for endpoint, names in _ENDPOINT_NAMES.items()
}
CENSORING_HEADERS = {
    endpoint: re.compile(rf"({names}){'?' * (endpoint == 'os')}{_CENSORING}{_STATUS_SUFFIX}|{_CENSORING}({names})")
    for endpoint, names in _ENDPOINT_NAMES.items()
}
# Headers that name no endpoint, in order of preference.
GENERIC_TIME_HEADERS = [
    re.compile(r"times?|futime|timetoevent|eventtimes?"),
    re.compile(r"(timeto)?(last)?followup(times?)?"),
    re.compile(r"duration"),
]
GENERIC_STATUS_HEADERS = [
    re.compile(rf"events?{_STATUS_SUFFIX}|fustat"),
    re.compile(rf"(demographic|patient)?vitalstatus(demographic)?|(is)?(death|dead|died|deceased){_STATUS_SUFFIX}"),
    re.compile(r"status"),
]
_SURVIVAL_HEADERS = [
    *GENERIC_TIME_HEADERS,
    *GENERIC_STATUS_HEADERS,
    *TIME_HEADERS.values(),
    *STATUS_HEADERS.values(),
    *CENSORING_HEADERS.values(),
]
# These two match a normalized header with its unit. GDC puts the table name before the field, and Xena after it.
DEATH_TIME_HEADER = re.compile(r"\w*daystodeath(demographic)?|deathdaysto")
VISIT_TIME_HEADER = re.compile(r"\w*daysto(last)?(followup|contact|knownalive)(diagnoses)?|lastcontactdaysto")
# Any other name of at most four letters may be a gene symbol, such as EFS or OSM.
_SHORT_SURVIVAL_HEADERS = ("os", "dss", "pfi", "pfs", "dfs", "dfi", "rfs", "time", "dead", "died")
_SURVIVAL_WORDS = re.compile(
    r"\b(vital status|days to (death|last)|time to event|(os|pfs|pfi|dfs|dss) (time|status))|^event$"
)

_RESPONSE_NAMES = r"response|relapse|recurrence|outcome"
_LABEL_NAMES = r"label|subtype|class|classification|cluster|truth"
_LABEL_WORDS = re.compile(rf"\b(({_LABEL_NAMES})s?|pam|fab|french american|cms|cell type)\b")
LABEL_HEADER = re.compile(rf"(true|predicted)?({_LABEL_NAMES}|clust|group|partition|membership)s?(id)?")
_SEX_NAMES = r"sex|gender"
_COVARIATE_HEADER = re.compile(
    rf"age|ageatdiagnosis|(tumou?r)?stage|grade|batch|race|diagnosis|histology|confidence|outlier|{_SEX_NAMES}"
    rf"|{_RESPONSE_NAMES}"
)
# The first words count anywhere in a header. The others count only alone, unlike in tumor_site or KIT_mutation.
_TECHNICAL_WORDS = re.compile(
    r"batch|platform|sequencer|instrument|scanner|flow ?cell|sentrix|institut|technician|\b(plates?|plex|tss|lane)\b|"
    r"^((tissue|sample|source|collection|study|trial|seq\w*|rna|dna|library|prep|tmt|ms|processing) )*"
    r"(site|cent(er|re)|hospital|lab|laboratory|run|chip|slide|array|kit|protocol|operator|cohort|study|dataset|source"
    r"|mixture|pool)( (id|name|code|no|number|date|day))?$"
)


def is_technical_column(column: object) -> bool:
    """Return whether a header names a technical factor, such as a batch, plate or site."""
    return bool(_TECHNICAL_WORDS.search(split_words(column)))


def is_sex_column(column: object) -> bool:
    """Return whether a header names the patient's sex."""
    return bool(re.search(rf"\b({_SEX_NAMES})\b", split_words(column)))


def is_label_column(column: object) -> bool:
    """Return whether a header names a classification, such as a published subtype."""
    return bool(_LABEL_WORDS.search(split_words(column)))


def is_survival_column(column: object) -> bool:
    """Return whether a header names a survival time or status."""
    header = str(column)
    if header.isalpha() and len(header) <= 4 and header.lower() not in _SHORT_SURVIVAL_HEADERS:
        return False
    unitless = strip_time_unit(header)
    return any(pattern.fullmatch(unitless) for pattern in _SURVIVAL_HEADERS) or any(
        matches_header(pattern, header) for pattern in (DEATH_TIME_HEADER, VISIT_TIME_HEADER)
    )


def is_outcome_column(column: object) -> bool:
    """Return whether a header names survival, response or relapse, none of which may influence a fit."""
    words = split_words(column)
    return is_survival_column(column) or bool(
        _SURVIVAL_WORDS.search(words) or re.search(rf"\b({_RESPONSE_NAMES})\b", words)
    )


def is_clinical_header(header: str) -> bool:
    """Return whether a whole header names survival, a label or a common covariate, and thus no feature."""
    return (
        is_survival_column(header) or matches_header(LABEL_HEADER, header) or matches_header(_COVARIATE_HEADER, header)
    )


def find_clinical_features(features: pd.Index) -> np.ndarray:
    """Return a mask of the feature ids that satisfy `is_clinical_header`."""
    mask = match_pattern(features, r"^\D+$")
    mask[mask] = [is_clinical_header(feature) for feature in features[mask]]
    return mask


def strip_time_unit(header: str) -> str:
    """Return the normalized header without its time unit: `OS_MONTHS` gives `os`."""
    return TIME_UNIT.sub("", normalize_header(header))


def mask_missing_codes(values: pd.Series) -> pd.Series:
    """Replace blanks, infinities and codes such as MX by NaN. The result is numeric if all other values are."""
    if values.dtype.kind in "iuf":
        return values.astype(float).replace([np.inf, -np.inf], np.nan)
    codes, levels = pd.factorize(values)
    texts = [str(level).strip() for level in levels]
    stages = [_STAGING_CODE.fullmatch(text.lower()) for text in texts]
    # TX is a missing stage beside T1, and a state beside CA.
    staging_systems = {stage[1] for stage in stages if stage and stage[2] != "x"}
    masked_texts = [
        None if text.lower() in MISSING_CODES or (stage and stage[2] == "x" and stage[1] in staging_systems) else text
        for text, stage in zip(texts, stages, strict=True)
    ]
    masked_levels = pd.Series([*masked_texts, None], dtype=object)
    numbers = pd.to_numeric(masked_levels, errors="coerce")
    if numbers.count() == masked_levels.count() and numbers.nunique() == masked_levels.nunique():
        masked_levels = mask_missing_codes(numbers)
    return pd.Series(masked_levels.to_numpy()[codes], values.index, name=values.name)


def select_testable_variables(
    table: pd.DataFrame, samples: pd.Index, known: Collection[str] = ()
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """Return the variables of `samples` as categories or floats, and the reason for skipping each other column.

    The columns in `known` are classifications, which are kept however many values they lack.
    """
    variables, skip_reasons = {}, {}
    for name, column in table.reindex(samples).items():
        values = mask_missing_codes(column)
        levels, value_count = values.dropna().unique(), values.count()
        is_continuous = values.dtype.kind == "f" and len(levels) > 2
        if is_continuous and (levels == np.round(levels)).all():
            has_codes = name in known or is_technical_column(name) or is_label_column(name)
            is_continuous = len(levels) > (MAX_CATEGORIES if has_codes else min(MAX_INTEGER_CODES, value_count // 3))
        # A test of a survival column as an ordinary variable would ignore censoring.
        if _SURVIVAL_WORDS.search(split_words(name)) and name not in known:
            skip_reasons[name] = "a record of survival"
        elif value_count < len(samples) / 2 and name not in known:
            skip_reasons[name] = "missing for over half of the samples"
        elif len(levels) < 2:
            skip_reasons[name] = "the same for everyone"
        elif not is_continuous and len(levels) > min(MAX_CATEGORIES, max(value_count / 2, 2)):
            skip_reasons[name] = "too many different values"
        else:
            variables[name] = values if is_continuous else as_categories(values)
    return variables, skip_reasons
