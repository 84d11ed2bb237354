"""Choose one of several measurements of each sample: column groups, assays, layers or sibling files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from omitype.formatting import format_examples
from omitype.identifiers.headers import mask_digits, normalize_header, split_words
from omitype.identifiers.matching import match_pattern
from omitype.io.contents import RawMatrix
from omitype.io.errors import make_file_error
from omitype.options import format_parameter

MAX_GROUPED_IDS = 50_000
MAX_GROUP_COUNT = 40
MIN_GROUPED_FRACTION = 0.8
MAX_CANDIDATE_AFFIXES = 300
_SEPARATORS = " _.:|-"
_BOUNDARY = re.compile(r"[ _.:|-]+")
# The words of measurement names, in order of preference.
_QUANTITY_WORDS = [
    re.compile(rf"\b({words})\b")
    for words in (
        r"(max)?lfq|beta|npx|^(x|e|exprs)$",
        r"\w*counts?|reads|unstranded",
        r"norm(ali[sz]ed)?|corrected",
        r"intensit(y|ies)|signal|abundances?|rfu|expression|values?|area|result|quantity|concentration|ratio",
        r"tpm|[fr]pkm|[cr]pm|i ?baq|estimate|log|vst|scaled|z ?scores?|raw|imputed|stranded",
    )
]
# These describe the quality of a measurement, and are never the default.
_AUXILIARY_WORDS = re.compile(
    r"\b(p ?val(ue)?s?|detection|lengths?|peptides?|coverage|spectral|ms ms|flags?|qc|l?lo[dq]|std(err|ev)?|sd|se"
    r"|\w*beads|weights?|cross mapped|identification|calls?|(un)?methylated|freq|variability|psms?"
    r"|(intensity|ratio|abundances?)( \w)*( iso)? count|found in)\b"
)
_UNKNOWN_RANK = len(_QUANTITY_WORDS)


@dataclass(frozen=True)
class MeasurementChoice:
    """The measurement to read, and what to record about it."""

    name: str
    notes: tuple[str, ...]
    matched_options: frozenset[str]


@dataclass(frozen=True)
class MeasurementGroups:
    """Ids that consist of a stem, which names the sample, and an affix, which names the measurement."""

    stems: np.ndarray  # for each id; None if it is in no group
    indices: dict[str, np.ndarray]  # by measurement, the indices of its ids, in one order of stems

    @property
    def distinctive_names(self) -> list[str]:
        """The affixes without the words that all of them share. Affixes with no other word are left out."""
        word_lists = [split_words(name).split() for name in self.indices]
        shared_words = set.intersection(*map(set, word_lists))
        return list(
            filter(None, (" ".join(word for word in words if word not in shared_words) for words in word_lists))
        )

    @property
    def has_known_names(self) -> bool:
        names = self.distinctive_names
        return 2 * sum(map(is_measurement_name, names)) >= max(len(names), 1)

    def get_mask(self, name: str) -> np.ndarray:
        return np.isin(np.arange(len(self.stems)), self.indices[name])


def rank_measurement(name: str) -> int:
    """Return a rank that is low for the usual main measurement, and highest for a measure of quality."""
    words = split_words(name)
    if _AUXILIARY_WORDS.search(words):
        return _UNKNOWN_RANK + 1
    ranks = (rank for rank, pattern in enumerate(_QUANTITY_WORDS) if pattern.search(words))
    return next(ranks, _UNKNOWN_RANK) if name else -1


def is_measurement_name(name: str) -> bool:
    return rank_measurement(name) != _UNKNOWN_RANK


def is_quantity_name(name: str) -> bool:
    return 0 <= rank_measurement(name) < _UNKNOWN_RANK


def find_measurement(names: Collection[str], requested: str | None) -> str | None:
    """Return the name that `requested` means, whatever its letter case and punctuation."""
    if requested is None or requested in names:
        return requested
    return next((name for name in names if name and normalize_header(name) == normalize_header(requested)), None)


def choose_measurement(
    names: Collection[str], requested: str | None, origin: str, default: str | None = None
) -> MeasurementChoice:
    """Return the `requested` measurement, or else `default`, or else the best by name. Raise if there is none."""
    examples = format_examples(filter(None, names), 20)
    name = find_measurement(names, requested)
    if name is None and requested is not None and len(names) > 1:
        problem = f"it has no measurement {requested!r}. Set `measurement` to one of {examples}."
        raise make_file_error(origin, problem, "measurement")
    matched_options = frozenset([] if name is None or requested is None else [requested])
    if name is None and default is not None and default in names:
        name = default
    elif name is None:
        name = min(names, key=lambda name: (rank_measurement(name), len(name)))
        if sum(rank_measurement(other) == _UNKNOWN_RANK for other in names) > 1 and not is_measurement_name(name):
            advice = format_parameter("measurement", next(filter(None, names)))
            problem = f"it has several measurements of each sample ({examples}). Choose one, as in {advice}."
            raise make_file_error(origin, problem, "measurement")
    others = format_examples((other for other in names if other and other != name), 20)
    note = f"The measurement read is {repr(name) if name else 'the one without an affix'}"
    notes = (f"{note}; `measurement` selects one of {others}." if others else f"{note}.",)
    return MeasurementChoice(name, notes, matched_options)


def find_measurement_groups(ids: Sequence[str]) -> MeasurementGroups | None:
    """Find the prefixes or suffixes under which the same stems recur, and that cover most of `ids`."""
    if len(ids) > MAX_GROUPED_IDS:
        return None
    if match_pattern(pd.Index(ids, dtype=object), r"\pL\pL.*[ _.:|-]|[ _.:|-].*\pL\pL").sum() < max(2, len(ids) / 8):
        return None
    ids = _qualify_repeated_ids(ids)
    members: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)  # by prefix and suffix, then by stem
    for index, text in enumerate(ids):
        members["", ""][text] = index
        for boundary in _BOUNDARY.finditer(text):
            if boundary.start() and boundary.end() < len(text):
                members[text[: boundary.end()], ""][text[boundary.end() :]] = index
                members["", text[boundary.start() :]][text[: boundary.start()]] = index
    min_size = max(2, len(ids) // MAX_GROUP_COUNT)
    affixes = [
        affix for affix in members if len(members[affix]) >= min_size and re.search(r"^$|[^\W\d_]{2}", "".join(affix))
    ]
    affixes = sorted(affixes, key=lambda affix: -len(members[affix]))[:MAX_CANDIDATE_AFFIXES]
    best_score, best_groups = (0.0, 0.0, 0, 0), None
    for stems in dict.fromkeys(frozenset(members[affix]) for affix in affixes if any(affix)):
        indices = {
            "".join(affix).strip(_SEPARATORS): np.array([members[affix][stem] for stem in sorted(stems)])
            for affix in affixes
            if members[affix].keys() >= stems
        }
        # Affixes such as rep1 and rep2 number samples.
        if not 2 <= len(set(map(mask_digits, indices))) == len(indices) <= MAX_GROUP_COUNT:
            continue
        groups = MeasurementGroups(
            np.full(len(ids), None), dict(sorted(indices.items(), key=lambda item: item[1].min()))
        )
        coverage = len(stems) * len(indices) / len(ids)
        has_named_stems = 2 * sum(map(is_measurement_name, sorted(stems)[:20])) > min(len(stems), 20)
        is_known = groups.has_known_names and not has_named_stems
        score = (is_known, coverage, len(stems), len(min(stems)))
        if (
            (coverage >= 0.25 if is_known else coverage >= 0.6 and len(stems) > 2)
            and not has_named_stems
            and score > best_score
        ):
            for group in indices.values():
                groups.stems[group] = sorted(stems)
            best_score, best_groups = score, groups
    return best_groups


def find_known_groups(ids: Sequence[str], *, allow_annotation: bool = False) -> MeasurementGroups | None:
    """Find groups whose affixes are names of measurements.

    Unless `allow_annotation`, nearly all ids must be in a group, since the others may be features of their own.
    """
    groups = find_measurement_groups(ids)
    is_complete = groups and (allow_annotation or pd.notna(groups.stems).mean() >= MIN_GROUPED_FRACTION)
    return groups if groups and is_complete and groups.has_known_names else None


def select_row_group(table: RawMatrix, groups: MeasurementGroups, requested: str | None) -> RawMatrix:
    """Keep the rows of one measurement, under their stems."""
    choice = choose_measurement(groups.indices, requested, table.origin)
    mask = groups.get_mask(choice.name)
    return record_choice(replace(table.select_rows(mask), rows=pd.Index(groups.stems[mask])), choice)


def record_choice(table: RawMatrix, choice: MeasurementChoice) -> RawMatrix:
    matched_options = table.matched_options | choice.matched_options
    return replace(table, notes=(*table.notes, *choice.notes), matched_options=matched_options)


def _qualify_repeated_ids(ids: Sequence[str]) -> list[str]:
    """Prefix a header that recurs after each sample, such as `Detection Pval`, with that sample's id."""
    names = [re.sub(r"\.\d+$", "", text) for text in ids]  # R and pandas number the repeats
    counts, qualified_ids, owner = Counter(names), [], ""
    repeated_names = {name for name, count in counts.items() if count > 2 and count >= len(ids) / MAX_GROUP_COUNT}
    for text, name in zip(ids, names, strict=True):
        owner = owner if name in repeated_names else text
        qualified_ids.append(f"{owner} {name}" if name in repeated_names else text)
    return qualified_ids if len(set(qualified_ids)) == len(ids) else list(ids)
