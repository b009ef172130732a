/* triples: knowledge graphs. This header is shared by the files of this kind.
 *
 * A query is a triple with one side, the head or the tail, left open. Its answers are the entities
 * that complete it to a true triple. The index has:
 *   triples.shape        struct triples_shape
 *   <split>.triples      struct triple, in file order
 *   <split>.by_relation  uint32_t: the positions of those triples, sorted by relation
 *   train.<side>         a pair set: the queries of train, and their answers in train
 *   all.<side>           a pair set: the queries of valid and test, and their answers in any split
 *
 * Two more arrays run through the triples of all splits, in order:
 *   <side>.queries       uint32_t: the triple's row in the pair set that its split uses
 *   triples.weights      float: its subsampling weight */
#pragma once
#include <math.h>

#include "kinds/kind.h"
#include "sample/pairset.h"

/* So that a triple's position fits in 32 bits, with room for one more. */
#define TRIPLES_LIMIT (UINT32_MAX - 1)

enum side { SIDE_TAIL, SIDE_HEAD, SIDE_COUNT, SIDE_BOTH = SIDE_COUNT };
extern const char *const side_names[]; /* NULL-terminated */

struct triple {
    uint32_t entities[SIDE_COUNT], relation;
};

enum { TRIPLE_WORDS = sizeof(struct triple) / sizeof(uint32_t) };

struct triples_shape {
    uint32_t entities, relations;
    uint32_t train_entities; /* the first so many are those that training draws from */
};

enum triples_as { TRIPLES_AS_NAMES, TRIPLES_AS_IDS };

struct triples_settings {
    const char *head, *relation, *tail;
    const json_t *entity_map, *relation_map;
    int64_t triples_as;
};

enum { TRIPLES_ALL_NEGATIVES = OPTION_WORD(0) };
enum exclude { EXCLUDE_NONE, EXCLUDE_POSITIVE, EXCLUDE_KNOWN };
enum { EXCLUDING_CHUNK_LIMIT = 16384 }; /* its positives are sorted on a worker's stack */
enum partition { PARTITION_RANDOM, PARTITION_RELATION };

struct triples_plan {
    /* The stream's options. */
    int64_t negatives, side, chunk_size, exclude, partition, fraction;
    bool mask_known, weights;

    /* The index of each column that the stream has. */
    struct {
        size_t head, relation, tail, known, negative, negative_mask, weight;
    } columns;

    uint64_t count; /* of the split's triples; each array below starts with its first */
    const struct triple *triples;
    const uint32_t *by_relation; /* NULL unless that is the order of the samples */
    const uint32_t *queries[SIDE_COUNT];
    const float *triple_weights;
    struct pairset answers[SIDE_COUNT];
    bool subset; /* the samples are a fraction of the triples */
};

extern const struct kind triples_kind;

/* The name of a set of answers. */
static inline const char *triples_set_name(bool training, enum side side) {
    static const char *const names[][SIDE_COUNT] = {{"all.tail", "all.head"},
                                                    {"train.tail", "train.head"}};
    return names[training][side];
}

/* The weight of a triple whose two queries have so many training answers together. IEEE 754 fixes
 * the result of a square root, so every machine gives these bytes. */
static inline float triples_weight(uint32_t answers) {
    enum { COUNT_BASE = 3 }; /* is added for each query */
    return (float)(1 / sqrt(2.0 * COUNT_BASE + answers));
}

static inline bool triples_has_mask(const struct triples_plan *plan) {
    return plan->mask_known || plan->exclude != EXCLUDE_NONE;
}

/* Whether filling looks up the answers to each row's query. */
static inline bool triples_needs_answers(const struct triples_plan *plan) {
    return plan->negatives == TRIPLES_ALL_NEGATIVES || plan->mask_known ||
           plan->exclude == EXCLUDE_KNOWN;
}

int triples_index(const struct index_job *job, struct error *err);
int triples_verify(const store_t *store, const json_t *info, size_t threads, struct error *err);
int triples_plan(struct kind_plan *plan, struct error *err);
void triples_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                         int64_t *lengths);
void triples_fill(const void *context, const struct row_block *rows);
kind_locate_fn triples_locate; /* only for a stream that does not need the answers */
