"""Regular expressions for ids that are recognisable as samples or as features."""

ACCESSIONS = (
    r"(?i)^(tcga[-._]\w\w[-._]\w{4}|target[-._]\d\d[-._]|gtex[-._]\w|gsm\d+|[sed]r[rsx]\d{5,}|sam(n|ea)\d+"
    r"|ach[-.]\d{6}|c3[ln][-.]\d{5}|mb[-.]\d{4}$|x?[0-9a-f]{8}([-.][0-9a-f]{4}){3}[-.][0-9a-f]{12}$)"
)
SAMPLE_IDS = (
    rf"{ACCESSIONS}|^[acgt]{{14,18}}([-.]\d+)?$|^(sample|patient|subject|donor|case)[-._ ]?\d+$"
    r"|\.(bam|cram|cel|idat|mzml|raw|wiff|d)$"
)
FEATURE_IDS = (
    r"(?i)^(ens[a-z]*[gtp]\d{6,}|cg\d{8}|(hsa|mmu|rno)[-._](mir|let)|mimat\d+|\w+_at$|ilmn_\d+|a_\d\d_p\d+|[nx][mrp]_\d{6}"
    r"|hmdb\d+|rs\d{4,}$|chr\w+[:_-]\d+|[\w?.-]+\|\d+$|oid\d{5}$|seq\.\d+\.\d+$|[dk]__\w+[;|]p__|.+[-.][rmg][-.][vce]$"
    r"|(gene|feature|probe|protein|cpg|mirna|metabolite|antibody|taxon|otu|asv)[-._ ]?\d+$)"
)
# Large families and well-known members: a few of these mark a list of gene symbols.
GENE_SYMBOLS = (
    r"(?i)^(ZNF\d+|SLC\d+A\d+|C\d+orf\d+|TMEM\d+[A-Z]?|CCDC\d+|FAM\d+[A-Z]|LINC\d{5}|RP[LS]\d+|COL\d+A\d|KRT\d+|HOX[A-D]\d+"
    r"|CYP\d+[A-Z]\d+|ADAM(TS)?\d+|MMP\d+|CXCL\d+|FOX[A-Z]\d|HLA-\w+|ABC[A-G]\d+|CDKN\d[A-D]|GATA\d|BRCA[12]|ERBB[234]"
    r"|TP53|EGFR|[KNH]RAS|PTEN|MYC|ESR1|BRAF|GAPDH|ACTB|PIK3CA|MKI67|AKT[123]|IDH[12])$"
)
# Wells that hold no study sample. A bare `Control_1` is not among them: it may be a healthy donor.
TECHNICAL_CONTROLS = (
    r"(?i)^(control[-_ ]sample|sample[-_ ]control|(neg(ative)?|plate)[-_ ]?c(on)?tro?l|calibrator|buffer|blank|qc)"
    r"([\W_\d].*)?$"
)
