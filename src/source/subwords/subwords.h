/* subwords: turns text and chats into the token ids of a pretrained tokenizer.
 *
 * The work is done by Hugging Face's `tokenizers` and by Jinja, in Python processes that start when
 * they are first needed. Only the indexer uses this module. Any number of threads may encode at
 * once, and each then has a process to itself. */
#pragma once
#include "base/hash.h"
#include "base/report.h"
#include "base/strtab.h"

typedef struct subwords subwords_t;

/* The values of a dataset's config keys of these names. */
struct subwords_keys {
    const char *tokenizer;     /* a tokenizer.json, a folder with one, or hf://ORG/NAME */
    const char *chat_template; /* a file, or NULL for the tokenizer's own */
};

/* Reads the tokenizer's files, which for hf:// are fetched first. They are never read again. python
 * is the interpreter to run. It and the keys must outlive *subwords, which is NULL on failure. */
int subwords_open(subwords_t **subwords, struct subwords_keys keys, const char *python,
                  struct report *report, struct error *err);

/* Whether opening this tokenizer fetches it, and so needs Python. */
bool subwords_is_on_hub(const char *tokenizer);

/* Ends the processes, and clears *subwords, which may be NULL already. */
void subwords_close(subwords_t **subwords);

/* Changes with the content of the files, and not with their names. */
struct digest subwords_digest(const subwords_t *subwords);

enum { NO_TOKEN = -1 };

struct subwords_vocabulary {
    uint32_t size;           /* the highest id plus 1 */
    struct digest_text hash; /* of the tokens, in the order of their ids */
    struct strtab tokens;    /* the distinct ones; an id that has no token has the empty one */
    uint32_t *numbers;       /* [size]: the number in tokens for each id */
    int64_t eos_id;          /* or NO_TOKEN */
    int64_t pad_id;          /* the tokenizer's pad token, or else its eos, or else 0 */
    int64_t unknown_id;      /* or NO_TOKEN */
    /* uint32_t: the special tokens that the tokenizer puts around a text, such as [CLS] and [SEP].
     */
    struct array leading, trailing;
};

/* *vocabulary lasts as long as subwords. Call this before any encoding, from one thread. */
int subwords_describe(subwords_t *subwords, const struct subwords_vocabulary **vocabulary,
                      struct error *err);

/* The result of one call to encode. All zeros is an empty one, and it may be used again. */
struct encoded {
    const uint64_t *starts; /* [count + 1]: where the ids of each text start */
    const uint32_t *ids;
    const bool *is_target; /* for chats, one for each id; otherwise NULL */
    /* For chats: a list of [index, reason] for those that cannot be encoded, which have no ids. */
    json_t *refused;
    struct array bytes; /* the memory behind the pointers */
};

void encoded_free(struct encoded *encoded);

/* Encodes each text alone, whole, and with no special token added. Text that spells a special token
 * is encoded as text. */
int subwords_encode(subwords_t *subwords, const struct span *texts, size_t count,
                    struct encoded *encoded, struct error *err);

/* Renders chats by the chat template, and encodes them. Each is the JSON text of a list of
 * messages. tools has the JSON text of each chat's tools or an empty text, and may be NULL.
 * Warnings about these chats go to report. */
int subwords_encode_chats(subwords_t *subwords, const struct span *chats, const struct span *tools,
                          size_t count, struct encoded *encoded, struct report *report,
                          struct error *err);
