# Example configs for texts with categories; see docs/pairs.md. Unpack the data beside this file, and
# delete the datasets that you do not have.
datasets:
  banking77: # PolyAI's customer questions, which come with a test file
    kind: pairs
    path: banking77/train.csv
    test_path: banking77/test.csv
    text: text
    category: category
    lowercase: true

  products: # a product catalogue, with some items of each category held out
    kind: pairs
    path: products.csv
    text: [title, description]
    category: category
    id: sku
    valid_fraction: 0.1
    test_fraction: 0.1
