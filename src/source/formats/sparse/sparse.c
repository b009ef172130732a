#include "source/formats/sparse/sparse.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "source/rows/add_row.h"
#include "source/rows/bad_value.h"

enum { LABEL_FIELD = 0, FIRST_VALUE_FIELD = 1 };

/* The reader's state if the setting 'columns' names the fields. Otherwise the state is NULL. */
struct named_fields {
    struct selection selection;
    uint32_t *feature_numbers; /* for each field: which feature it is, from 1, or 0 if none */
};

/* NULL if the fields have no names. */
static const struct selection *selection_of(const struct reader *reader) {
    const struct named_fields *named = reader->state;
    return named ? &named->selection : NULL;
}

static int name_fields(struct reader *reader, struct error *err) {
    const struct source_request *request = reader->request;
    struct named_fields *named = calloc(1, sizeof *named);
    if (!named) return error_memory(err);
    reader->state = named;

    struct selection *selection = &named->selection;
    TRY(selection_match_listed(selection, request, err));
    size_t field_count = json_array_size(selection->names);
    TRY(selection_complete(selection, request, reader->file->path, field_count, NULL, err));
    selection_describe(selection, request, reader->description, sizeof reader->description);

    named->feature_numbers = array_zeroed(field_count, sizeof *named->feature_numbers);
    if (!named->feature_numbers) return error_memory(err);
    for (uint32_t i = 0; i < selection->feature_count; i++)
        if (selection->feature_fields[i] != COLUMN_ABSENT)
            named->feature_numbers[selection->feature_fields[i]] = i + 1;
    return 0;
}

int sparse_start(struct reader *reader, struct error *err) {
    const char *format_name = reader->format->name;
    text_append(reader->description, sizeof reader->description, "%s", format_name);
    if (reader->request->settings->columns) return name_fields(reader, err);
    if (selection_needs_names(reader->request))
        return error_set(err, -EINVAL,
                         "%s has no column names; in the key 'columns', name the label and then "
                         "each index in turn",
                         format_name);
    assert(reader->request->features); /* there is nothing else that the values could become */
    return 0;
}

void sparse_finish(struct reader *reader) {
    struct named_fields *named = reader->state;
    if (!named) return;
    selection_free(&named->selection);
    free(named->feature_numbers);
    free(named);
}

/* Whether a requested column is read from the row's roles, rather than from a named field. */
static bool comes_from_role(const struct reader *reader, size_t column) {
    const struct selection *selection = selection_of(reader);
    if (reader->request->columns[column].role == ROLE_NONE) return false;
    return !selection || (selection->column_fields[column] == COLUMN_ABSENT &&
                          !selection_partition(selection, column));
}

void sparse_start_block(const struct reader *reader, struct source_block *block) {
    const struct selection *selection = selection_of(reader);
    if (selection) selection_start_block(selection, reader->request, block);
    block->features.sparse = true;
    for (size_t i = 0; i < block->column_count; i++)
        if (comes_from_role(reader, i)) block->columns[i].present = true;
}

int sparse_set_index(const struct reader *reader, const struct sparse_row *row, uint64_t file_index,
                     struct sparse_entry *entry, struct error *err) {
    const struct selection *selection = selection_of(reader);
    const struct source_features *features = reader->request->features;
    uint64_t index = file_index - (uint64_t)row->index_base;
    entry->index = (uint32_t)index;
    entry->file_index = (uint32_t)file_index;
    if (file_index < (uint64_t)row->index_base)
        return error_set(err, -EINVAL, "index 0 is below index_base (1); set index_base: 0");
    if (index >= INT32_MAX)
        return error_set(err, -EINVAL,
                         "index %" PRIu64
                         " makes more than 2^31 - 1 features, the limit; hash them to fewer",
                         file_index);
    if (row->width && index >= row->width)
        return error_set(err, -EINVAL,
                         "index %" PRIu64
                         " is outside the record's shape (%zu); correct the writer",
                         file_index, row->width);
    if (selection && FIRST_VALUE_FIELD + index >= json_array_size(selection->names))
        return error_set(err, -EINVAL,
                         "index %" PRIu64
                         " has no name in 'columns'; add names, or check index_base",
                         file_index);
    if (!selection && features->most && index >= features->most)
        return error_set(err, -EINVAL,
                         "index %" PRIu64
                         " is past num_features (%zu); raise that, or check index_base",
                         file_index, features->most);
    return 0;
}

static int compare_indexes(const void *left, const void *right) {
    uint32_t a = ((const struct sparse_entry *)left)->index;
    uint32_t b = ((const struct sparse_entry *)right)->index;
    return (a > b) - (a < b);
}

static size_t entry_count(const struct sparse_row *row) {
    return row->entries.size / sizeof(struct sparse_entry);
}

/* Sorts the entries by index, and refuses a repeated index. Most rows are in order already. */
static int sort_entries(struct sparse_row *row, struct error *err) {
    struct sparse_entry *entries = row->entries.data;
    size_t count = entry_count(row);
    size_t in_order = 1;
    while (in_order < count && entries[in_order - 1].index < entries[in_order].index) in_order++;
    if (in_order >= count) return 0;
    qsort(entries, count, sizeof *entries, compare_indexes);
    for (size_t i = 1; i < count; i++)
        if (entries[i - 1].index == entries[i].index)
            return error_set(err, -EINVAL, "index %" PRIu32 " is repeated; keep one",
                             entries[i].file_index);
    return 0;
}

static int put_roles(const struct reader *reader, const struct sparse_row *row,
                     struct source_block *block, struct error *err) {
    for (size_t i = 0; i < block->column_count; i++) {
        if (!comes_from_role(reader, i)) continue;
        const struct source_column *column = &reader->request->columns[i];
        const struct cell *cell = &row->roles[column->role];
        void *values = block->columns[i].values.data;
        if (cell->type != CELL_MISSING || column->type == COLUMN_ID)
            TRY(block_put(block, i, column, cell, err));
        else if (column->role == ROLE_LABEL)
            return error_set(err, -EINVAL, "the record has no label; add one, or set label: none");
        else if (column->type == COLUMN_FLOAT)
            ((float *)values)[block->rows] = NAN;
        else
            ((int64_t *)values)[block->rows] = COLUMN_NO_INTEGER;
    }
    return 0;
}

struct place {
    char text[32];
};

static struct place place_of(const struct sparse_entry *entry) {
    struct place place;
    snprintf(place.text, sizeof place.text, "index %" PRIu32, entry->file_index);
    return place;
}

/* Appends the row's entries, which must be sorted, leaving out the missing values. */
static int put_features(const struct selection *selection, const struct sparse_row *row,
                        struct source_block *block, struct error *err) {
    struct block_features *features = &block->features;
    /* This is not -EINVAL, and so is never skipped, because either width could be the wrong one. */
    if (row->width && features->width && row->width != features->width)
        return error_set(
            err, -EBADMSG,
            "the record has %zu features, and those before it have %zu; correct the writer",
            row->width, features->width);
    const struct sparse_entry *entries = row->entries.data;
    size_t count = entry_count(row);
    size_t end = features->values.size / sizeof(float);
    TRY(array_reserve(&features->values, (end + count) * sizeof(float), err));
    TRY(array_reserve(&features->indices, (end + count) * sizeof(uint32_t), err));
    float *values = features->values.data;
    uint32_t *indices = features->indices.data;
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = &entries[i].value;
        if (selection && selection_is_placeholder(selection, entries[i].index))
            values[end] = 0;
        else if (!block_feature_inline(block, cell, &values[end]))
            return bad_value_in_feature(cell, place_of(&entries[i]).text, err);
        else if (rounding_is_possible(block, values[end]) && rounding_changes(cell))
            rounding_note(block, cell, place_of(&entries[i]).text);
        indices[end] = entries[i].index;
        end += !isnan(values[end]); /* so the next entry overwrites a missing value */
    }
    features->values.size = end * sizeof(float);
    features->indices.size = end * sizeof(uint32_t);
    features->width = MAX(features->width, row->width);
    if (count) features->reach = MAX(features->reach, (size_t)entries[count - 1].index + 1);
    return array_append(&features->ends, &end, sizeof end, err);
}

/* A row_cell_fn for a row whose entries are sorted. */
static struct cell cell_at(void *context, size_t field) {
    const struct sparse_row *row = context;
    if (field == LABEL_FIELD) return row->roles[ROLE_LABEL];
    struct sparse_entry wanted = {.index = (uint32_t)(field - FIRST_VALUE_FIELD)};
    const struct sparse_entry *entry = NULL;
    size_t count = entry_count(row);
    if (count) entry = bsearch(&wanted, row->entries.data, count, sizeof wanted, compare_indexes);
    return entry ? entry->value : (struct cell){.type = CELL_MISSING};
}

/* Leaves the row with only the fields that are features, sorted and indexed as features. */
static int keep_only_features(const struct named_fields *named, size_t column_count,
                              struct sparse_row *row, struct error *err) {
    struct sparse_entry *entries = row->entries.data;
    size_t count = entry_count(row);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t number = named->feature_numbers[FIRST_VALUE_FIELD + entries[i].index];
        if (!number) continue;
        entries[kept] = entries[i];
        entries[kept].index = number - 1;
        kept++;
    }
    row->entries.size = kept * sizeof *entries;
    row->width = 0;

    /* What the file calls its label is a feature if the config takes the label from elsewhere. */
    uint32_t label_number = named->feature_numbers[LABEL_FIELD];
    if (label_number) {
        struct sparse_entry entry = {.index = label_number - 1, .value = row->roles[ROLE_LABEL]};
        TRY(array_append(&row->entries, &entry, sizeof entry, err));
    }
    const struct selection *selection = &named->selection;
    for (uint32_t i = 0; selection->partition_cells && i < selection->feature_count; i++) {
        if (selection->feature_fields[i] != COLUMN_ABSENT) continue;
        struct sparse_entry entry = {.index = i,
                                     .value = selection->partition_cells[column_count + i]};
        TRY(array_append(&row->entries, &entry, sizeof entry, err));
    }
    return sort_entries(row, err);
}

int sparse_add_row(const struct reader *reader, struct sparse_row *row, struct source_block *block,
                   struct error *err) {
    const struct source_request *request = reader->request;
    const struct named_fields *named = reader->state;
    if (request->features && request->unlabelled && row->roles[ROLE_WEIGHT].type != CELL_MISSING)
        return error_set(err, -EINVAL,
                         "the first token could be label:weight or index:value; start each line "
                         "with a label, even under label: none");
    if (block->rows == block->capacity_rows) TRY(block_grow(block, err));
    TRY(sort_entries(row, err));
    TRY(put_roles(reader, row, block, err));
    if (named) {
        TRY(add_row_columns(&named->selection, request, cell_at, row, block, err));
        TRY(keep_only_features(named, request->column_count, row, err));
    }
    if (request->features) TRY(put_features(selection_of(reader), row, block, err));
    if (request->keeps_lines) TRY(block_keep_line(block, err));
    block->rows++;
    return 0;
}
