# Example configs for language models; see docs/tokens.md.
datasets:
  web: # JSON Lines or Parquet with a column "text"
    kind: tokens
    path: c4/
    tokenizer: hf://openai-community/gpt2
    valid_fraction: 0.01

  plays: # plain text, with a document between blank lines
    kind: tokens
    path: shakespeare.txt
    document: paragraph
    tokenizer: hf://openai-community/gpt2

  chats: # a column "messages"; only the assistant's turns are targets
    kind: tokens
    path: chat_train.jsonl
    valid_path: chat_validation.jsonl
    tokenizer: hf://HuggingFaceTB/SmolLM2-135M-Instruct

  megatron: # ready ids, in an .idx and a .bin
    kind: tokens
    path: c4_text_document.idx
    eos: 50256

  nanogpt: # ready ids without a header
    kind: tokens
    path: train.bin
    format: raw
    dtype: uint16
    eos: 50256
