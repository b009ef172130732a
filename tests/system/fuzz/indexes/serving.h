/* Serves an index in many ways, and aborts if a batch has an id that the info does not count. */
#pragma once
#include "daemon/lookup_page.h"
#include "index_copy.h"
#include "kinds/verify.h"
#include "sample/draw.h"
#include "wire/message.h"

enum { SERVED_BATCHES = 4, SERVED_BYTES = 1 << 18 };

/* The values of a column are from least up to a count in the info, plus the ids for padding. */
static const struct id_rule {
    const char *kind, *columns;
    const char *field, *member; /* of the info; "*" is the stream's split */
    int least, padding_ids;
} id_rules[] = {
    {"interactions", " user ", "num_users", .padding_ids = 1},
    {"interactions", " item ", "num_items", .padding_ids = 1},
    {"interactions", " items negative target seen ", "num_items", .least = 0},
    {"interactions", " history ", "num_items", .padding_ids = 2},
    {"interactions", " categorical history_categorical ", "values", "num_ids", .least = 0},
    {"interactions", " user_deep ", "user_features", "num_ids", .least = 0},
    {"interactions", " item_deep ", "item_features", "num_ids", .least = 0},
    {"triples", " head tail negative known ", "num_entities", .least = 0},
    {"triples", " relation ", "num_relations", .least = 0},
    {"clicks", " deep ", "deep_dim", .least = 0},
    {"clicks", " wide ", "wide_dim", .least = 0},
    {"clicks", " row ", "rows", "*", .least = -1},
    {"pairs", " left right negative tokens ", "vocab_size", .least = 0},
    {"pairs", " left_item right_item negative_item item ", "num_items", .least = 0},
    {"pairs", " category negative_category ", "num_categories", .least = -1},
    {"table", " indices ", "num_features", .least = 0},
    {"table", " row ", "rows", "*", .least = -1},
    {"tokens", " input_ids ", "vocab_size", .least = 0},
    {"tokens", " labels ", "vocab_size", .least = -100},
    {"tokens", " document ", "rows", "*", .least = -1},
};

struct id_range {
    int64_t least, end;
};

/* For the two columns of a list, which the info names. */
static inline bool find_list_range(const json_t *description, const char *column,
                                   struct id_range *range) {
    const json_t *fields = json_object_get(description, "fields");
    for (size_t f = 0; f < json_array_size(fields); f++) {
        const json_t *field = json_array_get(fields, f);
        for (size_t i = 0; i < 2; i++) {
            const json_t *name = json_array_get(json_object_get(field, "batch_columns"), i);
            if (!json_is_string(name) || strcmp(json_string_value(name), column) != 0) continue;
            range->least = 0;
            range->end = i ? wire_int(field, "max_length") + 1 : wire_int(field, "size");
            return true;
        }
    }
    return false;
}

static inline bool find_id_range(const struct plan *plan, const char *column,
                                 struct id_range *range) {
    const json_t *info = plan->parts[0].version->info;
    char word[160];
    snprintf(word, sizeof word, " %s ", column);
    for (const struct id_rule *rule = id_rules; rule < id_rules + COUNT_OF(id_rules); rule++) {
        if (strcmp(rule->kind, plan->kind->name) != 0 || !strstr(rule->columns, word)) continue;
        const json_t *count = json_object_get(info, rule->field);
        if (rule->member)
            count = json_object_get(count,
                                    *rule->member == '*' ? split_names[plan->split] : rule->member);
        *range = (struct id_range){rule->least, json_integer_value(count) + rule->padding_ids};
        return true;
    }
    return strstr(column, "list_") &&
           (find_list_range(info, column, range) ||
            find_list_range(json_object_get(info, "user_features"), column, range) ||
            find_list_range(json_object_get(info, "item_features"), column, range));
}

static inline void check_column(const struct plan *plan, const struct batch_array *array,
                                const void *values, size_t size) {
    const char *name = plan->layout.columns[array->column].name;
    bool has_ids = array->dtype == DTYPE_INT32 || array->dtype == DTYPE_INT64;
    struct id_range range;
    if (!has_ids || !find_id_range(plan, name, &range)) return;
    for (size_t i = 0; i < size / dtype_size(array->dtype); i++) {
        int64_t id = array->dtype == DTYPE_INT32 ? ((const int32_t *)values)[i]
                                                 : ((const int64_t *)values)[i];
        if (id >= range.least && id < range.end) continue;
        fprintf(stderr, "the column %s has the id %lld\n", name, (long long)id);
        abort();
    }
}

static inline void serve_batch(const struct plan *plan, struct cursor cursor) {
    size_t size = bundle_measure_batch(plan, cursor);
    if (size > SERVED_BYTES) return;
    struct bundle bundle = {.start = cursor,
                            .count = 1,
                            .data = aligned_alloc(WIRE_ALIGNMENT, size),
                            .capacity = size,
                            .scratch = malloc(bundle_scratch_size(plan, 1))};
    bundle_fill(&bundle, plan);
    FUZZ_CHECK(bundle.size == size);
    json_t *header = bundle_header(&bundle, plan);
    const json_t *extents = json_object_get(header, "extents");
    size_t offset = 0;
    size_t varying = 0;
    for (size_t i = 0; i < plan->layout.array_count; i++) {
        const struct batch_array *array = &plan->layout.arrays[i];
        size_t bytes = array->unit_size;
        if (array->varies) bytes *= (size_t)json_integer_value(json_array_get(extents, varying++));
        if (array->role == ARRAY_VALUES) check_column(plan, array, bundle.data + offset, bytes);
        offset += align_up(bytes, WIRE_ALIGNMENT);
    }
    json_decref(header);
    free(bundle.data);
    free(bundle.scratch);
}

/* Returns whether the stream opened. */
static inline bool serve_stream(struct version *version, const json_t *options, size_t batches) {
    struct plan plan;
    struct error err;
    int rc = plan_init(&plan, version, options, &err);
    if (!rc) rc = plan_prepare(&plan, &err);
    fuzz_check_result(rc, &err);
    FUZZ_CHECK(rc != -EBADMSG && rc != -ENOMEM);
    struct cursor cursor = {0};
    for (size_t i = 0; !rc && i < batches && cursor.epoch < 2; i++) {
        serve_batch(&plan, cursor);
        cursor = plan_advance(&plan, cursor, 1);
    }
    plan_free(&plan);
    return rc == 0;
}

static inline uint32_t next_below(uint64_t *state, size_t bound) {
    return draw_below(1, (*state)++, (uint32_t)bound);
}

#define ONE_OF(state, ...)                                                                         \
    ((const char *[]){__VA_ARGS__})[next_below(state, COUNT_OF(((const char *[]){__VA_ARGS__})))]

static inline const char *random_value(const struct option_spec *option, uint64_t *state) {
    size_t words = 0;
    while (option->words && option->words[words]) words++;
    if (option->type == OPTION_CHOICE || (words && next_below(state, 3) == 0))
        return option->words[next_below(state, words)];
    if (option->type == OPTION_BOOL) return ONE_OF(state, "true", "true", "false");
    if (option->type == OPTION_INT) return ONE_OF(state, "0", "1", "2", "3", "8", "30");
    return ONE_OF(state, "0", "0.3", "0.5", "1");
}

/* They come from the kind's own tables, so a new option is covered too. Many do not go together. */
static inline json_t *random_options(const struct kind *kind, uint64_t *state) {
    enum split split = next_below(state, 2) ? SPLIT_TRAIN : next_below(state, SPLIT_COUNT);
    json_t *options = json_pack("{ss}", "split", split_names[split]);
    json_object_set_new(options, "batch_size", json_string(ONE_OF(state, "5", "24", "48", "120")));
    json_object_set_new(options, "seed", json_integer(next_below(state, 1000)));
    if (next_below(state, 4) == 0)
        json_object_update_new(options, json_pack("{sisi}", "rank", 1, "world_size", 2));
    for (const struct option_spec *option = kind->options[split]; option && option->name; option++)
        if (option->required || next_below(state, 5) < 2)
            json_object_set_new(options, option->name, json_string(random_value(option, state)));
    return options;
}

/* A list of count sets of options with which a sound index opens. */
static inline json_t *find_streams(const char *path, size_t count) {
    struct version *version;
    FUZZ_CHECK(version_open(&version, "data", path, &(struct error){0}) == 0);
    json_t *streams = json_array();
    for (uint64_t state = 0; json_array_size(streams) < count;) {
        json_t *options = random_options(version->kind, &state);
        if (serve_stream(version, options, 0)) json_array_append(streams, options);
        json_decref(options);
    }
    version_release(&version);
    return streams;
}

static inline void serve_lookups_and_info(const struct version *version) {
    struct error err;
    const json_t *names = json_object_get(version->info, "lookups");
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_t *page;
        const char *name = json_string_value(json_array_get(names, i));
        FUZZ_CHECK(lookup_page(version, name, 0, &page, &err) == 0);
        json_decref(page);
    }
    struct array message = {0};
    json_t *decoded;
    FUZZ_CHECK(wire_encode(version->info, &message, &err) == 0);
    FUZZ_CHECK(wire_decode((struct span){message.data, message.size}, &decoded, &err) == 0);
    json_decref(decoded);
    array_free(&message);
}

/* Checks a copy. If that passes, it serves count of the streams, from first on and round again. */
static inline int verify_and_serve(struct index_copy *copy, const json_t *streams, size_t first,
                                   size_t count, struct error *err) {
    store_t *store;
    FUZZ_CHECK(store_open(&store, copy_write(copy), err) == 0);
    copy_guard_gaps(copy, store, true);
    int rc = kind_verify_index(store, 2, err);
    fuzz_check_result(rc, err);
    if (rc < 0) {
        FUZZ_CHECK(rc == -EBADMSG && !strstr(err->message, "cache_dir"));
        copy_guard_gaps(copy, store, false);
        store_close(&store);
        return rc;
    }
    struct version *version;
    FUZZ_CHECK(version_new(&version, NULL, "data", &store, err) == 0);
    serve_lookups_and_info(version);
    for (size_t i = first; i < first + count; i++)
        serve_stream(version, json_array_get(streams, i % json_array_size(streams)),
                     SERVED_BATCHES);
    copy_guard_gaps(copy, version->store, false);
    version_release(&version);
    return 0;
}
