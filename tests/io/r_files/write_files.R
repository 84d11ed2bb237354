# Writes the files in this directory: Rscript write_files.R. It needs only the Matrix package.
# The S4 classes have the names and slots of Bioconductor's, which is all that a saved object holds.
library(Matrix)
values <- matrix(seq_len(72) / 4, 6, dimnames = list(paste0("ZNF", 1:6), paste0("GSM", 1:12)))
samples <- data.frame(time = 1:12, event = 0:1, row.names = colnames(values))

saveRDS(values, "zstd.rds", compress = "zstd")
saveRDS(Matrix(values), "dgeMatrix.rds")
sparse <- Matrix(values, sparse = TRUE)
saveRDS(sparse, "dgCMatrix.rds")
saveRDS(as(sparse, "RsparseMatrix"), "dgRMatrix.rds")
saveRDS(as(sparse, "TsparseMatrix"), "dgTMatrix.rds")
checksum <- as.raw(1:3)
save(values, checksum, file = "raw_vector.RData")
saveRDS(list(abundance = values * 2, counts = values, length = values + 1000), "tximport.rds")
setClass("EList", representation("list"))
design <- model.matrix(~ 0 + factor(event), samples)
saveRDS(new("EList", list(E = values, weights = values * 0 + 1, design = design, targets = samples)), "EList.rds")
saveRDS(data.frame(sample = rep(colnames(values), each = 6), gene = factor(rownames(values)), value = c(values)), "long.rds")

setClass("SimpleList", representation(listData = "list"))
setClass("DFrame", representation(rownames = "ANY", nrows = "integer", listData = "list"))
setClass("SimpleAssays", representation(data = "SimpleList"))
setClass("SummarizedExperiment", representation(colData = "DFrame", assays = "SimpleAssays", NAMES = "ANY"))
setClass("SingleCellExperiment", contains = "SummarizedExperiment", representation(int_colData = "DFrame"))
setClass("SummarizedExperimentByColumn", representation(se = "SummarizedExperiment"))
setClass("MultiAssayExperiment", representation(ExperimentList = "SimpleList", colData = "DFrame", sampleMap = "DFrame"))
setClass("AnnotatedDataFrame", representation(data = "data.frame"))
setClass("ExpressionSet", representation(assayData = "environment", phenoData = "AnnotatedDataFrame"))
make_frame <- function(columns, row_names = NULL) new("DFrame", rownames = row_names, nrows = 12L, listData = as.list(columns))
make_experiment <- function(assays, columns = samples) {
  new("SummarizedExperiment", colData = make_frame(columns, colnames(values)), NAMES = rownames(values),
      assays = new("SimpleAssays", data = new("SimpleList", listData = lapply(assays, unname))))
}
experiment <- make_experiment(list(logcounts = log(values), counts = values))
saveRDS(experiment, "SummarizedExperiment.rds")
alternatives <- make_frame(list(adt = new("SummarizedExperimentByColumn", se = make_experiment(list(counts = values * 3)))))
saveRDS(new("SingleCellExperiment", experiment, int_colData = make_frame(list(altExps = alternatives))), "SingleCellExperiment.rds")
saveRDS(new("ExpressionSet", assayData = list2env(list(se.exprs = values * 9, exprs = values)),
            phenoData = new("AnnotatedDataFrame", data = samples)), "ExpressionSet.rds")
# The two experiments use the same column names for different patients.
patients <- paste0("P", 1:12)
sample_map <- list(assay = factor(rep(c("mrna", "protein"), each = 12)), primary = c(patients, rev(patients)), colname = rep(colnames(values), 2))
saveRDS(new("MultiAssayExperiment", colData = make_frame(samples, patients), sampleMap = make_frame(sample_map),
            ExperimentList = new("SimpleList", listData = list(mrna = make_experiment(list(values), list()), protein = values))),
        "MultiAssayExperiment.rds")

clinical <- data.frame(sample = colnames(values), time = as.difftime(1:12, units = "weeks"), event = 0:1, arm = factor(1:4))
saveRDS(list(mrna = values, clinical = clinical), "typed_clinical.rds")
clinical <- data.frame(sample = colnames(values))
clinical$outcome <- cbind(time = 1:12, status = 0:1)
saveRDS(list(mrna = values, clinical = clinical), "surv_column.rds")
colnames(values) <- 99995:100006 + 0
saveRDS(values, "scientific_ids.rds")
