# Texts with categories, as unpacked beside this file. Keep the ones that you have.
datasets:
  banking77: # PolyAI's intents, with their own test file
    kind: pairs
    path: banking77/train.csv
    test_path: banking77/test.csv
    text: text
    category: category
    lowercase: true

  products: # a catalogue, with items held out of each category
    kind: pairs
    path: products.csv
    text: [title, description]
    category: category
    id: sku
    valid_fraction: 0.1
    test_fraction: 0.1
