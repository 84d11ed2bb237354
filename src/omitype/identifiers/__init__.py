"""Match and harmonize sample ids, barcodes and column headers."""
