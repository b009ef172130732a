# Example configs for numeric tables, such as XGBoost trains on; see docs/table.md and docs/inputs.md.
datasets:
  abalone: # folders of CSV, LIBSVM, Parquet or RecordIO, with the label first
    kind: table
    path: train/
    valid_path: validation/

  search: # selected columns of Parquet files, for ranking
    kind: table
    path: judgements/*.parquet
    label: relevance
    qid: query_id
    features: [bm25, clicks, f1..f20]
