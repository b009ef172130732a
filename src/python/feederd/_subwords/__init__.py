"""The process in which the indexer runs a pretrained tokenizer. Trainers never import this."""
