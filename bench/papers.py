"""Repeat the experiments of the NEMO and SMRT papers, and write their tables into docs/papers.md."""

import argparse
import time

from experiments import cancers, case_studies, partial_omics, robustness
from experiments.data import COHORTS
from tables import format_markdown, write_region

EXPERIMENTS = {
    "accuracy": cancers.compare_published_subtypes,
    "pancancer": cancers.compare_cancer_types,
    "survival": cancers.compare_survival,
    "clinical": cancers.compare_clinical_associations,
    "single-omics": cancers.compare_single_omics,
    "simulated": partial_omics.run_simulation,
    "digits": partial_omics.run_digits,
    "partial-cancers": partial_omics.run_cancers,
    "neighbors": robustness.vary_neighbor_count,
    "cluster-counts": robustness.vary_cluster_count,
    "sampled-set": robustness.vary_sampled_set,
    "smrt-simulation": robustness.vary_simulation,
    "aml": case_studies.analyze_aml,
    "glioma": case_studies.analyze_glioma,
    "breast": case_studies.analyze_breast_cancer,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=EXPERIMENTS, metavar="NAME", help="%(choices)s (default: all)")
    arguments = parser.parse_args()
    if not COHORTS.is_dir():
        parser.error(f"{COHORTS} does not exist. Set OMITYPE_SHARED to the directory that holds data/cohorts.")
    for name in arguments.names or EXPERIMENTS:
        start = time.process_time()
        write_region("papers.md", name, "\n\n".join(map(format_markdown, EXPERIMENTS[name]())))
        print(f"{name} took {time.process_time() - start:.0f} CPU seconds.\n", flush=True)


if __name__ == "__main__":
    main()
