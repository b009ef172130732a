#include "kinds/interactions/indexing/random_cut.h"

#include <assert.h>
#include <stdlib.h>

#include "base/fraction.h"
#include "base/hash.h"
#include "base/sort.h"
#include "sample/draw.h"

enum { TEST_START, VALID_START, VALID_END };
enum { BUCKET_BITS = 12 };

/* NULL if out of memory. */
static uint64_t *hash_names(const struct strtab *names) {
    uint64_t *hashes = array_zeroed(names->count, sizeof *hashes);
    for (size_t i = 0; hashes && i < names->count; i++) {
        struct span name = strtab_get(names, i);
        hashes[i] = hash64(name.data, name.size);
    }
    return hashes;
}

int random_cut_init(struct random_cut *cut, const struct events *events,
                    const struct interactions_settings *settings, struct error *err) {
    *cut = (struct random_cut){.key = (uint64_t)MAX(settings->split_seed, 0),
                               .user_hashes = hash_names(&events->user_ids.ids),
                               .item_hashes = hash_names(&events->item_ids.ids)};
    return cut->user_hashes && cut->item_hashes ? 0 : error_memory(err);
}

void random_cut_free(struct random_cut *cut) {
    free(cut->user_hashes);
    free(cut->item_hashes);
}

uint64_t random_cut_hash(const struct random_cut *cut, uint32_t user, uint32_t item,
                         uint32_t earlier) {
    uint64_t of_user = draw_key(cut->key, cut->user_hashes[user]);
    uint64_t of_pair = draw_key(of_user, cut->item_hashes[item]);
    return draw_key(of_pair, earlier);
}

static size_t bucket_of(uint64_t hash) {
    return hash >> (64 - BUCKET_BITS);
}

/* Finds the hash that has rank smaller ones. It sorts only those that share its first bits. */
static int find_by_rank(const uint64_t *hashes, uint64_t count, uint64_t rank, uint64_t *found,
                        struct error *err) {
    assert(rank < count);
    uint64_t sizes[1 << BUCKET_BITS] = {0};
    for (uint64_t i = 0; i < count; i++) sizes[bucket_of(hashes[i])]++;
    size_t bucket = 0;
    for (; rank >= sizes[bucket]; bucket++) rank -= sizes[bucket];

    struct array room = {0};
    struct keyed *records = sort_room(&room, sizes[bucket], err);
    if (!records) return -ENOMEM;
    size_t listed = 0;
    for (uint64_t i = 0; i < count; i++)
        if (bucket_of(hashes[i]) == bucket) records[listed++] = (struct keyed){.key = hashes[i]};
    sort_keyed(records, listed);
    *found = records[rank].key;
    array_free(&room);
    return 0;
}

static uint64_t fold_start(uint64_t count, int64_t fold, int64_t folds) {
    return (uint64_t)((__uint128_t)count * (uint64_t)fold / (uint64_t)folds);
}

int random_cut_choose(struct random_cut *cut, const uint64_t *hashes, uint64_t count,
                      const struct interactions_settings *settings, struct error *err) {
    if (count == 0) return 0;
    uint64_t ranks[COUNT_OF(cut->bounds)];
    if (settings->folds == OPTION_UNSET) {
        ranks[TEST_START] = 0;
        ranks[VALID_START] = fraction_floor(MAX(settings->fractions[SPLIT_TEST], 0), count);
    } else {
        ranks[TEST_START] = fold_start(count, settings->fold, settings->folds);
        ranks[VALID_START] = fold_start(count, settings->fold + 1, settings->folds);
    }
    ranks[VALID_END] =
        ranks[VALID_START] + fraction_floor(MAX(settings->fractions[SPLIT_VALID], 0), count);
    if (ranks[VALID_END] - ranks[TEST_START] >= count)
        return error_set(err, -ENODATA,
                         "no training rows: there are too few events to hold out so many");
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        TRY(find_by_rank(hashes, count, ranks[i] % count, &cut->bounds[i], err));
    return 0;
}

/* The differences wrap round, as the circle does. */
enum split random_cut_split_of(const struct random_cut *cut, uint64_t hash) {
    uint64_t start = cut->bounds[TEST_START];
    if (hash - start < cut->bounds[VALID_START] - start) return SPLIT_TEST;
    return hash - start < cut->bounds[VALID_END] - start ? SPLIT_VALID : SPLIT_TRAIN;
}
