# Example configs for click logs; see docs/clicks.md. Unpack the data beside this file, and delete the
# datasets that you do not have.
datasets:
  avazu: # Avazu's Kaggle set: CSV with a header
    kind: clicks
    path: avazu/train
    label: click
    categorical: [C1, banner_pos, site_category, app_category, device_type, device_conn_type]
    hour: hour
    hashed: {id: 10000, site_id: 10000, app_id: 10000, device_id: 10000}
    crossed: {device_id*site_id: 10000000}
    holdout: head
    test_rows: 1000

  criteo: # Criteo Labs' Kaggle set: tab-separated, without a header
    kind: clicks
    path: criteo/train.txt
    columns: [label, I1..I13, C1..C26]
    categorical: [C1..C26]
    min_count: 5
    dense: [I1..I13]
    dense_transform: log1p
    test_rows: 1000

  criteo-csv: # Criteo's set as CSV with a header, encoded with hashes instead of dictionaries
    kind: clicks
    path: criteo/train.csv
    hashed: {C1..C26: 100000}
    bucketized: {I1..I13: 32}
