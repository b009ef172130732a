/* verify: checks an index of pairs that comes from outside. */
#include <stdlib.h>

#include "kinds/common/verify_lookup.h"
#include "kinds/pairs/pairs.h"

enum { SPECIALS_LIMIT = 1 << 16 }; /* at either end of a text; far more than any tokenizer adds */

/* Bits for what an item is in the rows of ready pairs. */
enum { AS_LEFT = 1, AS_RIGHT = 2 };

/* What holds for all splits. */
struct corpus_facts {
    uint32_t vocab_size, item_count, category_count;
    uint64_t shortest; /* the fewest tokens that a text can have */
    bool is_ready;
    uint64_t classes; /* 0 unless the labels of ready pairs are the numbers of classes */
};

struct split_check {
    const struct verify_job *job;
    const struct corpus_facts *facts;
    enum split split;
    const char *name;
    uint64_t item_count;
    struct index_array categories; /* zeros for infer */
    uint8_t *roles;                /* for each item; NULL unless the pairs are ready */
};

static int verify_vocabulary(const struct verify_job *job, struct corpus_facts *facts,
                             struct error *err) {
    TRY(verify_named_count(job, "vocab_size", "token", &facts->vocab_size, err));
    struct special_tokens specials = {.pad_id = TOKEN_PAD};
    if (store_has(job->store, "subwords", "specials")) {
        TRY(verify_struct(job, "subwords", "specials", &specials, sizeof specials, err));
    } else if (facts->vocab_size < TOKEN_RESERVED) {
        return info_fault(info_member(job->info, "vocab_size"), err, "at least %d", TOKEN_RESERVED);
    }
    TRY(verify_member("subwords", "specials", "pad_id", specials.pad_id, 0, facts->vocab_size - 1,
                      err));
    TRY(verify_member("subwords", "specials", "leading", specials.leading, 0, SPECIALS_LIMIT, err));
    TRY(verify_member("subwords", "specials", "trailing", specials.trailing, 0, SPECIALS_LIMIT,
                      err));
    facts->shortest = specials.leading + specials.trailing + 1;
    return verify_equal(info_member(job->info, "pad_id"), specials.pad_id, err);
}

static int verify_form(const struct verify_job *job, struct corpus_facts *facts,
                       struct error *err) {
    uint8_t form[sizeof(struct ready_form)]; /* a bool is undefined unless it is 0 or 1 */
    TRY(verify_struct(job, "ready", "form", form, sizeof form, err));
    for (size_t i = 0; i < sizeof form; i++)
        TRY(verify_member("ready", "form", "a flag", form[i], 0, 1, err));
    if (form[offsetof(struct ready_form, has_labels)])
        facts->classes = json_array_size(info_member(job->info, "labels").json);

    uint64_t categories;
    TRY(verify_number(info_member(job->info, "num_categories"), 1, INT32_MAX, &categories, err));
    facts->category_count = (uint32_t)categories;
    uint64_t rows = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        rows += MIN(info_rows(job->info, split), UINT32_MAX);
    if (rows > INT32_MAX) return info_fault(info_member(job->info, "rows"), err, "below 2^31");
    return verify_lookup_size(job, "row", rows, rows, err);
}

static int read_facts(const struct verify_job *job, struct corpus_facts *facts, struct error *err) {
    TRY(verify_vocabulary(job, facts, err));
    TRY(verify_named_count(job, "num_items", "item", &facts->item_count, err));
    facts->is_ready = store_has(job->store, "ready", "form");
    if (facts->is_ready) return verify_form(job, facts, err);
    TRY(verify_absent(info_member(job->info, "fewest_negatives"), err));
    return verify_named_count(job, "num_categories", "category", &facts->category_count, err);
}

static int verify_item_tokens(struct split_check *check, struct error *err) {
    const struct verify_job *job = check->job;
    const char *counted_in = check->facts->is_ready ? "items" : "rows";
    TRY(verify_number(info_of_split(job->info, counted_in, check->split), 1,
                      check->facts->item_count, &check->item_count, err));
    struct index_starts starts;
    TRY(verify_starts(job, check->name, "starts", check->item_count, check->facts->shortest,
                      &starts, err));
    struct index_array tokens;
    TRY(verify_array(job, check->name, "tokens", sizeof(uint32_t), starts.total, &tokens, err));
    TRY(verify_equal(info_of_split(job->info, "longest", check->split), starts.longest, err));
    return verify_ids(job, &tokens, check->facts->vocab_size, err);
}

static uint32_t category_of(const struct split_check *check, uint32_t item) {
    return ((const uint32_t *)check->categories.items)[item];
}

static int verify_categories(struct split_check *check, struct error *err) {
    TRY(verify_array(check->job, check->name, "categories", sizeof(uint32_t), check->item_count,
                     &check->categories, err));
    for (uint32_t item = 0; item < check->item_count; item++) {
        uint32_t category = category_of(check, item);
        if (category < check->facts->category_count) continue;
        if (category == NO_CATEGORY && check->facts->is_ready) continue;
        return array_fault(&check->categories, item, err,
                           "is %" PRIu32 ", and should be below %" PRIu32, category,
                           check->facts->category_count);
    }
    return 0;
}

/* Notes the roles of a row's items. It says what is wrong with the row, or returns NULL. first is
 * where the earlier rows' lists end. */
static const char *enter_row(const struct split_check *check, const struct pairs_row *row,
                             const struct index_array *lists, uint64_t first) {
    if (row->left >= check->item_count) return "has a left that is no item";
    if (row->first != first) return "has a list that does not follow the one before";
    if (!row->rights) return "has no right";
    if ((uint64_t)row->rights + row->negatives > lists->count - first)
        return "has a list that goes past the end of the lists";
    check->roles[row->left] |= AS_LEFT;
    if (check->split == SPLIT_INFER) return NULL;

    if (check->facts->classes && !is_number_below(row->label, check->facts->classes))
        return "has a label that is none of the info's labels";
    uint32_t category = category_of(check, row->left);
    if (category == NO_CATEGORY) return "has a left without a category";
    const uint32_t *rights = (const uint32_t *)lists->items + first;
    for (uint32_t i = 0; i < row->rights; i++) {
        if (category_of(check, rights[i]) != category) return "has a right of another category";
        check->roles[rights[i]] |= AS_RIGHT;
    }
    return NULL;
}

static int verify_ready_rows(const struct split_check *check, struct error *err) {
    const struct verify_job *job = check->job;
    struct index_array rows, lists;
    TRY(verify_array(job, check->name, "rows", sizeof(struct pairs_row),
                     info_rows(job->info, check->split), &rows, err));
    TRY(verify_array(job, check->name, "lists", sizeof(uint32_t), ANY_COUNT, &lists, err));
    TRY(verify_ids(job, &lists, check->item_count, err));
    uint64_t first = 0;
    uint32_t fewest = UINT32_MAX;
    for (uint64_t i = 0; i < rows.count; i++) {
        const struct pairs_row *row = (const struct pairs_row *)rows.items + i;
        const char *fault = enter_row(check, row, &lists, first);
        if (fault) return array_fault(&rows, i, err, "%s", fault);
        first += (uint64_t)row->rights + row->negatives;
        fewest = MIN(fewest, row->negatives);
    }
    if (first < lists.count) return array_fault(&lists, first, err, "belongs to no row");
    if (check->split == SPLIT_INFER) return 0;
    return verify_equal(info_of_split(job->info, "fewest_negatives", check->split), fewest, err);
}

static int verify_is_left(const struct split_check *check, struct error *err) {
    struct index_array is_left;
    TRY(verify_array(check->job, check->name, "is_left", 1, check->item_count, &is_left, err));
    for (uint64_t item = 0; item < is_left.count; item++) {
        uint8_t expected = (check->roles[item] & AS_LEFT) != 0;
        if (((const uint8_t *)is_left.items)[item] != expected)
            return array_fault(&is_left, item, err, "should be %d", expected);
    }
    return 0;
}

static bool is_member(const struct split_check *check, uint32_t item) {
    return !check->roles || check->roles[item] & AS_RIGHT;
}

/* They are sorted by category and then by number, so none comes twice, and none can be missing. */
static int verify_members(const struct split_check *check, struct index_array *members,
                          struct error *err) {
    uint64_t count = 0;
    for (uint32_t item = 0; item < check->item_count; item++) count += is_member(check, item);
    TRY(verify_array(check->job, check->name, "members", sizeof(uint32_t), count, members, err));
    TRY(verify_ids(check->job, members, check->item_count, err));
    uint64_t least_key = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t item = ((const uint32_t *)members->items)[i];
        uint64_t key = (uint64_t)category_of(check, item) << 32 | item;
        if (!is_member(check, item) || key < least_key)
            return array_fault(members, i, err,
                               "is %" PRIu32 ", which is no right side or is out of order", item);
        least_key = key + 1;
    }
    return 0;
}

/* The members of one category, from first on. */
static struct pairs_group group_from(const struct split_check *check,
                                     const struct index_array *members, uint32_t first) {
    const uint32_t *items = members->items;
    uint32_t category = category_of(check, items[first]);
    uint32_t end = first + 1;
    while (end < members->count && category_of(check, items[end]) == category) end++;
    return (struct pairs_group){.first = first, .size = end - first};
}

static int verify_groups(const struct split_check *check, struct error *err) {
    struct index_array members, groups;
    TRY(verify_members(check, &members, err));
    TRY(verify_array(check->job, check->name, "groups", sizeof(struct pairs_group), ANY_COUNT,
                     &groups, err));
    const struct pairs_group *given = groups.items;
    uint64_t count = 0;
    for (uint32_t first = 0; first < members.count;) {
        struct pairs_group group = group_from(check, &members, first);
        first += group.size;
        if (group.size == 1 && !check->facts->is_ready) continue;
        if (count == groups.count || memcmp(&given[count], &group, sizeof group) != 0)
            return array_fault(&groups, count, err,
                               "should be the %" PRIu32 " members from %" PRIu32 " on", group.size,
                               group.first);
        count++;
    }
    return count == groups.count ? 0 : array_fault(&groups, count, err, "is of no category");
}

static int verify_split(struct split_check *check, struct error *err) {
    TRY(verify_item_tokens(check, err));
    bool is_labelled = check->split != SPLIT_INFER;
    if (is_labelled) TRY(verify_categories(check, err));
    if (check->facts->is_ready) {
        check->roles = array_zeroed(check->item_count, sizeof *check->roles);
        if (!check->roles) return error_memory(err);
        TRY(verify_ready_rows(check, err));
        TRY(verify_is_left(check, err));
    }
    return is_labelled ? verify_groups(check, err) : 0;
}

int pairs_verify(const store_t *store, const json_t *info, size_t threads, struct error *err) {
    struct verify_job job = verify_job_of(store, info, threads);
    TRY(verify_splits_listed(&job, "starts", err));
    struct corpus_facts facts = {0};
    TRY(read_facts(&job, &facts, err));
    uint64_t items = 0;
    uint64_t groups = 0;
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        struct split_check check = {
            .job = &job, .facts = &facts, .split = split, .name = split_names[split]};
        int rc = info_rows(job.info, split)
                     ? verify_split(&check, err)
                     : verify_absent(info_of_split(job.info, "longest", split), err);
        free(check.roles);
        TRY(rc);
        items += check.item_count;
        groups += store_count(store, check.name, "groups", sizeof(struct pairs_group));
    }
    if (facts.is_ready) TRY(verify_equal(info_member(job.info, "num_categories"), groups, err));
    return verify_equal(info_member(job.info, "num_items"), items, err);
}
