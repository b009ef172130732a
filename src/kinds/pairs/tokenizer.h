/* tokenizer: cuts valid UTF-8 into tokens, in one pass and in linear time. */
#pragma once
#include "base/array.h"

/* Appends struct span to tokens. They point into the text or at constants, and may be given to a
 * strtab if the text lies in a struct array. */
typedef int tokenizer_fn(struct span text, struct array *tokens, struct error *err);

tokenizer_fn tokenize_whitespace; /* Python's str.split() */
tokenizer_fn tokenize_treebank;   /* the tokens of NLTK 3.10's TreebankWordTokenizer */
