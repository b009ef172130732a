# Example configs for pairs of texts; see docs/pairs.md. Unpack the data beside this file, and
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

  stsb: # the STS Benchmark: ready pairs with scores from 0 to 5, in files without a header
    kind: pairs
    path: stsb/stsb-en-train.csv.gz
    valid_path: stsb/stsb-en-dev.csv
    columns: [sentence1, sentence2, score]
    left: sentence1
    right: sentence2
    label: score

  msmarco: # queries with lists of good and bad passages, in the ids of a pretrained encoder
    kind: pairs
    path: triplets/msmarco.jsonl
    left: query
    right: pos
    negative: neg
    test_fraction: 0.2
    tokenizer: hf://sentence-transformers/all-MiniLM-L6-v2
