#include "source/formats/sparse/sparse.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The reader's state if the key 'columns' names the label and the indices. */
struct naming {
    struct selection selection;
    uint32_t *feature_at; /* by place: 1 + its number as a feature, or 0 */
};

static const struct selection *selection_of(const struct reader *reader) {
    return reader->state ? &((const struct naming *)reader->state)->selection : NULL;
}

int sparse_start(struct reader *reader, const char *format, struct error *err) {
    const struct source_request *request = reader->request;
    text_append(reader->guess, sizeof reader->guess, "%s", format);
    if (!request->settings->columns && selection_needs_names(request))
        return error_set(err, -EINVAL,
                         "%s has no column names; in the key 'columns', name the label and then "
                         "each index in turn",
                         format);
    if (!request->settings->columns) return 0;
    struct naming *naming = reader->state = calloc(1, sizeof *naming);
    if (!naming) return error_memory(err);
    struct selection *selection = &naming->selection;
    TRY(selection_from_key(selection, request, err));
    TRY(selection_settle(selection, request, reader->file->path, json_array_size(selection->names),
                         NULL, err));
    selection_describe(selection, request, reader->guess, sizeof reader->guess);
    if (!(naming->feature_at = array_zeroed(json_array_size(selection->names), sizeof(uint32_t))))
        return error_memory(err);
    for (uint32_t i = 0; i < selection->feature_count; i++)
        naming->feature_at[selection->features[i]] = i + 1;
    return 0;
}

void sparse_finish(struct reader *reader) {
    struct naming *naming = reader->state;
    if (!naming) return;
    selection_free(&naming->selection);
    free(naming->feature_at);
    free(naming);
}

/* Whether a column is read from a role of the row, not from a place. */
static bool from_role(const struct reader *reader, size_t column) {
    const struct selection *selection = selection_of(reader);
    return reader->request->columns[column].role &&
           (!selection || selection->places[column] == COLUMN_ABSENT);
}

void sparse_start_block(const struct reader *reader, struct source_block *block) {
    if (reader->state) selection_start_block(selection_of(reader), reader->request, block);
    block->features.sparse = true;
    for (size_t i = 0; i < block->column_count; i++)
        block->columns[i].present |= from_role(reader, i);
}

int sparse_index(const struct reader *reader, const struct sparse_row *row, uint64_t given,
                 struct sparse_entry *entry, struct error *err) {
    const struct selection *selection = selection_of(reader);
    const struct source_features *features = reader->request->features;
    uint64_t place = given - (uint64_t)row->index_base;
    entry->index = (uint32_t)place;
    entry->given = (uint32_t)given;
    if (given < (uint64_t)row->index_base)
        return error_set(err, -EINVAL, "index 0 is below index_base (1); set index_base: 0");
    if (place >= INT32_MAX)
        return error_set(err, -EINVAL,
                         "index %" PRIu64
                         " makes more than 2^31 - 1 features, the limit; hash them to fewer",
                         given);
    if (row->width && place >= row->width)
        return error_set(err, -EINVAL,
                         "index %" PRIu64
                         " is outside the record's shape (%zu); correct the writer",
                         given, row->width);
    if (selection && place + 1 >= json_array_size(selection->names))
        return error_set(
            err, -EINVAL,
            "index %" PRIu64 " has no name in 'columns'; add names, or check index_base", given);
    if (!selection && features->most && place >= features->most)
        return error_set(err, -EINVAL,
                         "index %" PRIu64
                         " is past num_features (%zu); raise that, or check index_base",
                         given, features->most);
    return 0;
}

static int by_index(const void *left, const void *right) {
    uint32_t a = ((const struct sparse_entry *)left)->index,
             b = ((const struct sparse_entry *)right)->index;
    return (a > b) - (a < b);
}

static size_t count_of(const struct sparse_row *row) {
    return row->entries.size / sizeof(struct sparse_entry);
}

static int sort_entries(struct sparse_row *row, struct error *err) {
    struct sparse_entry *entries = row->entries.data;
    size_t count = count_of(row), rising = 1;
    while (rising < count && entries[rising - 1].index < entries[rising].index) rising++;
    if (rising >= count) return 0;
    qsort(entries, count, sizeof *entries, by_index);
    for (size_t i = 1; i < count; i++)
        if (entries[i - 1].index == entries[i].index)
            return error_set(err, -EINVAL, "index %" PRIu32 " is repeated; keep one",
                             entries[i].given);
    return 0;
}

static int put_roles(const struct reader *reader, const struct sparse_row *row,
                     struct source_block *block, struct error *err) {
    for (size_t i = 0; i < block->column_count; i++) {
        const struct source_column *column = &reader->request->columns[i];
        void *values = block->columns[i].values.data;
        if (!from_role(reader, i)) continue;
        if (row->roles[column->role].type != CELL_MISSING)
            TRY(block_put(block, i, column, &row->roles[column->role], err));
        else if (column->role == ROLE_LABEL)
            return error_set(err, -EINVAL, "the record has no label; add one, or set label: none");
        else if (column->type == COLUMN_FLOAT)
            ((float *)values)[block->rows] = NAN;
        else
            ((int64_t *)values)[block->rows] = COLUMN_NO_INTEGER;
    }
    return 0;
}

static int put_features(const struct sparse_row *row, struct block_features *features,
                        struct error *err) {
    const struct sparse_entry *entries = row->entries.data;
    size_t count = count_of(row), end = features->values.size / sizeof(float);
    if (row->width && features->width && row->width != features->width)
        return error_set(
            err, -EBADMSG, /* never skipped: either could be the odd one */
            "the record has %zu features, and those before it have %zu; correct the writer",
            row->width, features->width);
    TRY(array_reserve(&features->values, (end + count) * sizeof(float), err));
    TRY(array_reserve(&features->indices, (end + count) * sizeof(uint32_t), err));
    float *values = features->values.data;
    uint32_t *indices = features->indices.data;
    for (size_t i = 0; i < count; i++) {
        if (!cell_feature_inline(entries[i].value, &values[end])) {
            char place[32];
            snprintf(place, sizeof place, "index %" PRIu32, entries[i].given);
            return block_explain_feature(&entries[i].value, place, err);
        }
        indices[end] = entries[i].index;
        end += !isnan(values[end]);
    }
    features->values.size = features->indices.size = end * sizeof(float);
    features->width = MAX(features->width, row->width);
    if (count) features->reach = MAX(features->reach, entries[count - 1].index + (size_t)1);
    return array_append(&features->ends, &end, sizeof end, err);
}

static struct cell cell_at(void *context, size_t place) {
    const struct sparse_row *row = context;
    struct sparse_entry key = {.index = (uint32_t)place - 1};
    const struct sparse_entry *entry =
        place && count_of(row)
            ? bsearch(&key, row->entries.data, count_of(row), sizeof key, by_index)
            : NULL;
    return entry   ? entry->value
           : place ? (struct cell){.type = CELL_MISSING}
                   : row->roles[ROLE_LABEL];
}

/* Stores the named columns, and leaves the row with its features, under their own numbers. */
static int put_named(const struct reader *reader, struct sparse_row *row,
                     struct source_block *block, struct error *err) {
    const struct naming *naming = reader->state;
    TRY(selection_put_columns(&naming->selection, reader->request, cell_at, row, block, err));
    struct sparse_entry *entries = row->entries.data;
    size_t kept = 0;
    for (size_t i = 0; i < count_of(row); i++) {
        uint32_t feature = naming->feature_at[entries[i].index + 1];
        if (feature)
            entries[kept++] =
                (struct sparse_entry){feature - 1, entries[i].given, entries[i].value};
    }
    row->entries.size = kept * sizeof *entries;
    row->width = 0;
    struct sparse_entry first = {naming->feature_at[0] - 1, .value = row->roles[ROLE_LABEL]};
    if (naming->feature_at[0]) TRY(array_append(&row->entries, &first, sizeof first, err));
    return sort_entries(row, err);
}

int sparse_add_row(const struct reader *reader, struct sparse_row *row, struct source_block *block,
                   struct error *err) {
    const struct source_features *features = reader->request->features;
    if (features && reader->request->unlabelled && row->roles[ROLE_WEIGHT].type != CELL_MISSING)
        return error_set(err, -EINVAL,
                         "the first token could be label:weight or index:value; start each line "
                         "with a label, even under label: none");
    if (block->rows == block->capacity) TRY(block_grow(block, err));
    TRY(sort_entries(row, err));
    TRY(put_roles(reader, row, block, err));
    if (reader->state) TRY(put_named(reader, row, block, err));
    if (features) TRY(put_features(row, &block->features, err));
    block->rows++;
    return 0;
}
