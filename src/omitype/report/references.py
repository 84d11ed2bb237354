"""The descriptions of the subtyping methods, and the literature that the methods paragraphs cite."""

REFERENCES = {
    "nemo": "Rappoport N, Shamir R. NEMO: cancer subtyping by integration of partial multi-omic data. "
    "Bioinformatics 2019;35(18):3348–3356.",
    "pins": "Nguyen T, Tagett R, Diaz D, Draghici S. A novel approach for data integration and disease subtyping. "
    "Genome Research 2017;27(12):2025–2039.",
    "smrt": "Nguyen H, Tran D, Tran B, et al. SMRT: randomized data transformation for cancer subtyping and big data "
    "analysis. Frontiers in Oncology 2021;11:725133.",
    "silhouette": "Rousseeuw PJ. Silhouettes: a graphical aid to the interpretation and validation of cluster "
    "analysis. Journal of Computational and Applied Mathematics 1987;20:53–65.",
    "pac": "Șenbabaoğlu Y, Michailidis G, Li JZ. Critical limitations of consensus clustering in class discovery. "
    "Scientific Reports 2014;4:6207.",
    "peto": "Peto R, Pike MC. Conservatism of the approximation Σ(O − E)²/E in the logrank test for survival data or "
    "tumor incidence data. Biometrics 1973;29(3):579–584.",
    "lifelines": "Davidson-Pilon C. lifelines: survival analysis in Python. Journal of Open Source Software "
    "2019;4(40):1317.",
    "schoenfeld": "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
    "Biometrika 1994;81(3):515–526.",
    "restricted_mean": "Royston P, Parmar MKB. Restricted mean survival time: an alternative to the hazard ratio for "
    "the design and analysis of randomized trials with a time-to-event outcome. BMC Medical Research Methodology "
    "2013;13:152.",
    "c_index": "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA. Evaluating the yield of medical tests. JAMA "
    "1982;247(18):2543–2546.",
    "fgsea": "Korotkevich G, Sukhov V, Budin N, et al. Fast gene set enrichment analysis. bioRxiv 060012, 2021.",
    "gseapy": "Fang Z, Liu X, Peltz G. GSEApy: a comprehensive package for performing gene set enrichment analysis "
    "in Python. Bioinformatics 2023;39(1):btac757.",
}
_PERTURBATION_STEPS = (
    "each omic was projected on the principal components above the Marchenko–Pastur bound, at most 20. A random set "
    "of samples (by default at most 2,000) was clustered into each candidate number of clusters (by default 2 to 5, "
    "by k-means), as it was and with up to 200 draws of Gaussian noise added. The number whose perturbed partitions "
    "had the highest mean adjusted Rand index with the original one was selected."
)
_SECOND_STAGE_STEPS = (
    "Unless their number was set, clusters were then split wherever an omic separated them by an Ashman's D of at "
    "least 3.75. Samples outside the set were labelled by a vote of their nearest neighbors."
)
# By method name. A field in braces cites that entry of REFERENCES.
METHOD_DESCRIPTIONS = {
    "consensus": "Each omic was reduced to its principal components above the Marchenko–Pastur bound, and two more. "
    "The cohort was first tested against one population: an elliptical distribution with any covariance for "
    "quantitative omics, and independence given each sample's burden for binary ones. Modes of the density were "
    "sought by over-clustering with k-means and merging neighboring cells unless their discriminant axis showed a "
    "gap. If the modes explained the structure, they were the subtypes. Otherwise, mixture models (Gaussian with a "
    "shared covariance, and Bernoulli for binary omics, with absent omics omitted from the likelihood) were fitted "
    "by multi-view expectation–maximization to random 80% subsets, over a range of numbers of clusters and of "
    "components. Their co-clustering frequencies were partitioned by k-means, and the partition with the highest "
    "reproducibility-weighted adjusted Rand index against the mixtures was selected. Its clusters were merged by "
    "Ward's criterion and bisected into a tree; a split was called distinct only if a density gap separated its "
    "sides. Stability is a subtype's mean Jaccard index in refits on 80% of the samples, and confidence the "
    "probability that a sample keeps its subtype in such a refit.",
    "nemo": "NEMO {nemo} connected each sample to its nearest neighbors in each of its omics, weighted by a locally "
    "scaled kernel and normalized to sum to 1. By default, these are a sixth of the samples over all features, or 30 "
    "in 50 principal components if there are more than 5,000 samples. The graphs were symmetrized and averaged over "
    "the omics that each pair shared, without imputation. The average was partitioned by spectral clustering of its "
    "normalized Laplacian, whose eigenvalues λ give the default number of clusters: the i that maximizes "
    "i(λᵢ₊₁ − λᵢ). Confidence is the fraction of a sample's similarity that lies within its subtype.",
    "pins": f"In perturbation clustering (PINS) {{pins}}, {_PERTURBATION_STEPS} {_SECOND_STAGE_STEPS}",
    "smrt": f"In SMRT {{smrt}}, which builds on perturbation clustering {{pins}}, {_PERTURBATION_STEPS} The omics' "
    "co-clustering frequencies were averaged and partitioned by average linkage, partitioning around medoids and "
    "the dynamic tree cut, and the partition with the highest mean adjusted Rand index against the single omics was "
    f"selected. {_SECOND_STAGE_STEPS}",
}


class Citations(dict[str, str]):
    """Maps keys of `REFERENCES` to citation marks, numbered in order of first use."""

    def __missing__(self, key: str) -> str:
        self[key] = f"[{len(self) + 1}]"
        return self[key]

    def list_references(self) -> list[str]:
        return [REFERENCES[key] for key in self]
