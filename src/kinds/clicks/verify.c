/* verify: checks an index of clicks that comes from outside. */
#include <stdlib.h>

#include "kinds/clicks/clicks.h"
#include "kinds/encoder/verify_field.h"

/* What the small canonical arrays say of a row. */
struct row_form {
    struct clicks_shape shape;
    struct clicks_outcome outcome;
    struct index_array sizes; /* uint32_t */
    struct index_array lists; /* struct clicks_list */
    size_t single_words;      /* of the fields other than lists */
    size_t label_word;
};

static int read_outcome(const struct verify_job *job, struct clicks_outcome *outcome,
                        struct error *err) {
    *outcome = (struct clicks_outcome){.has_label = true};
    if (!store_has(job->store, "clicks", "outcome")) return 0;
    TRY(verify_struct(job, "clicks", "outcome", outcome, sizeof *outcome, err));
    TRY(verify_member("clicks", "outcome", "has_label", outcome->has_label, 0, 1, err));
    TRY(verify_member("clicks", "outcome", "has_weight", outcome->has_weight, 0, 1, err));
    return verify_member("clicks", "outcome", "targets", outcome->targets, !outcome->has_label,
                         TARGET_LIMIT, err);
}

static int read_form(const struct verify_job *job, struct row_form *form, struct error *err) {
    TRY(verify_struct(job, "clicks", "shape", &form->shape, sizeof form->shape, err));
    const uint32_t *fields = form->shape.fields;
    size_t id_fields = (size_t)fields[GROUP_DEEP] + fields[GROUP_WIDE];
    TRY(verify_array(job, "clicks", "sizes", sizeof(uint32_t), id_fields, &form->sizes, err));
    if (store_has(job->store, "clicks", "lists"))
        TRY(verify_array(job, "clicks", "lists", sizeof(struct clicks_list), ANY_COUNT,
                         &form->lists, err));
    TRY(verify_member("clicks", "lists", "the number of lists", (int64_t)form->lists.count, 0,
                      ENCODER_LIST_LIMIT, err));
    form->single_words = id_fields + fields[GROUP_DENSE];
    form->label_word = form->single_words + form->lists.count;
    TRY(verify_member("clicks", "shape", "the number of fields", (int64_t)form->label_word, 1,
                      ENCODER_FIELD_LIMIT, err));
    const struct clicks_list *lists = form->lists.items;
    for (size_t i = 0; i < form->lists.count; i++) form->label_word += lists[i].max_length;
    return read_outcome(job, &form->outcome, err);
}

/* f counts the fields that have ids. */
static struct field_facts facts_of(const struct row_form *form, size_t f) {
    struct field_facts facts = {.lookup_prefix = "", .column_prefix = ""};
    if (f < form->sizes.count) {
        facts.group = f < form->shape.fields[GROUP_DEEP] ? GROUP_DEEP : GROUP_WIDE;
        facts.size = ((const uint32_t *)form->sizes.items)[f];
        return facts;
    }
    struct clicks_list list =
        ((const struct clicks_list *)form->lists.items)[f - form->sizes.count];
    facts.group = GROUP_LIST;
    facts.size = list.size;
    facts.max_length = list.max_length;
    return facts;
}

/* A group has one more id than its fields, for padding rows. */
static int verify_dimension(struct info_value dimension, uint64_t ids, struct error *err) {
    uint64_t given;
    TRY(verify_number(dimension, 1, INT32_MAX + UINT64_C(1), &given, err));
    return verify_equal(dimension, ids + 1, err);
}

static int verify_fields(const struct verify_job *job, const struct row_form *form,
                         struct error *err) {
    struct info_value fields = info_member(job->info, "fields");
    size_t count = form->sizes.count + form->lists.count;
    TRY(verify_list(fields, count, err));
    struct span list_names = {"", 0};
    if (form->lists.count) TRY(verify_list_names(job, "clicks", &list_names, err));
    uint64_t ids[GROUP_COUNT] = {0}; /* in each group's fields so far */
    for (size_t f = 0; f < count; f++) {
        struct info_value field = info_item(fields, f);
        struct field_facts facts = facts_of(form, f);
        TRY(verify_field(job, field, facts, &list_names, err));
        TRY(verify_text(info_member(field, "group"), field_group_names[facts.group], err));
        TRY(verify_equal(info_member(field, "offset"), ids[facts.group], err));
        if (facts.group != GROUP_LIST) ids[facts.group] += facts.size;
    }
    TRY(verify_dimension(info_member(job->info, "deep_dim"), ids[GROUP_DEEP], err));
    TRY(verify_dimension(info_member(job->info, "wide_dim"), ids[GROUP_WIDE], err));
    TRY(verify_texts(info_member(job->info, "keys"), count, err));
    TRY(verify_texts(info_member(job->info, "dense"), form->shape.fields[GROUP_DENSE], err));
    return verify_text(info_member(job->info, "dense_transform"), NULL, err);
}

/* Clients tell from the info which columns a batch has. */
static int verify_outcome_info(const struct verify_job *job, struct clicks_outcome outcome,
                               struct error *err) {
    struct info_value clicks = info_member(job->info, "clicks");
    struct info_value targets = info_member(job->info, "targets");
    struct info_value weight = info_member(job->info, "weight");
    if (!outcome.has_label && json_object_size(clicks.json))
        return info_fault(clicks, err, "empty");
    TRY(outcome.targets ? verify_texts(targets, outcome.targets, err)
                        : verify_absent(targets, err));
    return outcome.has_weight ? verify_text(weight, NULL, err) : verify_absent(weight, err);
}

/* NULL if out of memory. */
static struct word_range *list_ranges(const struct row_form *form, size_t words) {
    struct word_range *ranges = array_zeroed(words, sizeof *ranges);
    if (!ranges) return NULL;
    for (size_t word = 0; word < words; word++) ranges[word] = ANY_WORD;
    const uint32_t *sizes = form->sizes.items;
    for (size_t f = 0; f < form->sizes.count; f++) ranges[f].most = sizes[f] - 1;
    const struct clicks_list *lists = form->lists.items;
    size_t next = form->single_words + form->lists.count;
    for (size_t i = 0; i < form->lists.count; i++) {
        ranges[form->single_words + i].most = lists[i].max_length;
        for (size_t n = 0; n < lists[i].max_length; n++) ranges[next++].most = lists[i].size - 1;
    }
    return ranges;
}

struct split_check {
    struct index_array rows;
    const struct word_range *ranges;
    size_t label_word;
    bool is_training;
    struct index_array clicks, others; /* only for training */
};

static uint32_t label_of(const struct split_check *check, uint64_t row) {
    size_t words = check->rows.item_size / sizeof(uint32_t);
    return ((const uint32_t *)check->rows.items)[row * words + check->label_word];
}

/* How many clicks come before a row, if train.clicks is sound. Whatever that holds, the result is
 * such that both lists have the rest of the rows before. */
static uint64_t count_clicks_before(const struct split_check *check, uint64_t row) {
    const uint64_t *clicks = check->clicks.items;
    uint64_t low = row - MIN(row, check->others.count);
    uint64_t high = MIN(row, check->clicks.count);
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (clicks[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The two lists have as many items as there are rows. So if each row is found, they have no more.
 */
static int check_listed(const struct split_check *check, uint64_t first, uint64_t end,
                        struct error *err) {
    const struct index_array *lists[] = {&check->others, &check->clicks};
    uint64_t clicks_before = count_clicks_before(check, first);
    uint64_t next[] = {first - clicks_before, clicks_before};
    for (uint64_t row = first; row < end; row++) {
        bool is_click = label_of(check, row) != 0;
        const struct index_array *list = lists[is_click];
        uint64_t item = next[is_click]++;
        if (item >= list->count || ((const uint64_t *)list->items)[item] != row)
            return array_fault(list, item, err, "should be %" PRIu64 ", for the label of that row",
                               row);
    }
    return 0;
}

static int check_rows(void *context, uint64_t first, uint64_t end, struct error *err) {
    const struct split_check *check = context;
    TRY(verify_words(&check->rows, check->ranges, first, end, err));
    for (uint64_t row = first; row < end; row++) {
        uint32_t label = label_of(check, row);
        if (label != 0 && label != FLOAT_ONE_BITS)
            return array_fault(&check->rows, row, err, "has a label that is neither 0 nor 1");
    }
    return check->is_training ? check_listed(check, first, end, err) : 0;
}

static int find_lists_of_rows(const struct verify_job *job, const struct row_form *form,
                              struct split_check *check, struct error *err) {
    TRY(verify_array(job, "train", "clicks", sizeof(uint64_t), ANY_COUNT, &check->clicks, err));
    if (check->clicks.count > check->rows.count)
        return array_fault(&check->clicks, check->rows.count, err, "is one more than the rows");
    TRY(verify_array(job, "train", "others", sizeof(uint64_t),
                     check->rows.count - check->clicks.count, &check->others, err));
    if (!form->outcome.has_label) return 0;
    return verify_equal(info_of_split(job->info, "clicks", SPLIT_TRAIN), check->clicks.count, err);
}

static int verify_split(const struct verify_job *job, const struct row_form *form, enum split split,
                        struct error *err) {
    struct split_check check = {.label_word = form->label_word,
                                .is_training = split == SPLIT_TRAIN};
    uint64_t rows = info_rows(job->info, split);
    size_t words = form->label_word + clicks_outcome_words(form->outcome);
    size_t row_size = words * sizeof(uint32_t);
    TRY(verify_array(job, split_names[split], "rows", row_size, rows, &check.rows, err));
    if (check.is_training) TRY(find_lists_of_rows(job, form, &check, err));

    /* The file holds at least one such row, which bounds this memory. */
    struct word_range *ranges = list_ranges(form, words);
    if (!ranges) return error_memory(err);
    check.ranges = ranges;
    int rc = verify_in_pieces(job, rows, rows * row_size, check_rows, &check, err);
    free(ranges);
    return rc;
}

int clicks_verify(const store_t *store, const json_t *info, size_t threads, struct error *err) {
    struct verify_job job = verify_job_of(store, info, threads);
    TRY(verify_splits_listed(&job, "rows", err));
    struct row_form form = {0};
    TRY(read_form(&job, &form, err));
    TRY(verify_fields(&job, &form, err));
    TRY(verify_outcome_info(&job, form.outcome, err));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (info_rows(job.info, split)) TRY(verify_split(&job, &form, split, err));
    return 0;
}
