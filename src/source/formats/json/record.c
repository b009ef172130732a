#include "source/formats/json/record.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* The number that the visitor gives to a key that is no field, where every field is wanted. */
#define STRAY_MEMBER INT64_MAX
/* The number for a key whose value should be an object, as members of that are wanted. */
#define NO_OBJECT_MEMBER (INT64_MAX - 1)
/* The number for a member with is_refused. */
#define REFUSED_MEMBER (INT64_MAX - 2)

int json_record_init(struct json_record *record, const struct json_schema *schema, bool is_ascii,
                     struct error *err) {
    static_assert(CELL_MISSING == 0, "the cells start out as missing");
    *record = (struct json_record){.schema = schema, .is_ascii = is_ascii};
    record->parser = json_parser_new();
    record->cells = array_zeroed(schema->field_count, sizeof *record->cells);
    if (!record->parser || !record->cells) return error_memory(err);
    return array_reserve(&record->filled, schema->field_count * sizeof(size_t), err);
}

void json_record_free(struct json_record *record) {
    json_parser_free(record->parser);
    free(record->cells);
    array_free(&record->filled);
    array_free(&record->items);
    for (size_t i = 0; i < COUNT_OF(record->scratch); i++) array_free(&record->scratch[i]);
}

static bool is_likely_member(const struct json_record *record, int64_t parent, struct span key) {
    const struct json_schema *schema = record->schema;
    if (record->likely_member >= schema->paths.count) return false;
    const struct json_member *member = json_schema_member(schema, record->likely_member);
    if (member->parent != parent || member->key_size != key.size) return false;
    /* Keys are too short to pay for a call of memcmp. */
    const char *expected = (const char *)schema->paths.bytes.data + member->key_start;
    for (size_t i = 0; i < key.size; i++)
        if (expected[i] != key.data[i]) return false;
    return true;
}

/* This is never skipped as a bad row, since it may well be the rows before that are at fault. */
static bool refuse_stray_key(const struct json_record *record) {
    error_format(record->err, -EBADMSG,
                 "this record has a value under '%s', unlike the first records of the dataset; "
                 "list the fields to use in 'features'",
                 excerpt(record->stray_key).text);
    return false;
}

/* This is never skipped either. */
static bool refuse_late_key(const struct json_record *record) {
    error_format(record->err, -EBADMSG,
                 "this record has '%s', unlike the first records of the file; give it to every "
                 "record or to none",
                 excerpt(record->stray_key).text);
    return false;
}

static bool refuse_no_object(const struct json_record *record) {
    error_format(record->err, -EINVAL,
                 "the value of '%s' is no object, so it has no members to read; correct it",
                 excerpt(record->stray_key).text);
    return false;
}

/* Returns the cell for a wanted member, or NULL if the record has had a value for it already. */
static struct cell *claim_cell(struct json_record *record, size_t number) {
    struct json_member *member = json_schema_member(record->schema, number);
    struct cell *cell = &record->cells[member->field];
    if (cell->type != CELL_MISSING) {
        error_format(record->err, -EINVAL, "this record has the key '%s' twice; keep one",
                     excerpt(strtab_get(&record->schema->paths, number)).text);
        return NULL;
    }
    ((size_t *)record->filled.data)[record->filled.size / sizeof(size_t)] = member->field;
    record->filled.size += sizeof(size_t);
    return cell;
}

static int64_t visit_object(struct json_record *record, size_t number) {
    const struct json_member *member = json_schema_member(record->schema, number);
    if (!member->is_wanted)
        return member->has_wanted_members || record->schema->wants_all ? (int64_t)number
                                                                       : MEMBER_SKIP;
    if (member->is_whole) return (int64_t)number;
    struct cell *cell = claim_cell(record, number);
    if (!cell) return MEMBER_STOP;
    *cell = (struct cell){.type = CELL_UNREADABLE, .text = span_of("an object")};
    return MEMBER_SKIP;
}

static int64_t visit_member(void *context, int64_t parent, const char *data, size_t size,
                            bool is_object) {
    struct json_record *record = context;
    const struct json_schema *schema = record->schema;
    struct span key = {data, size};
    int64_t number = (int64_t)record->likely_member;
    if (parent == STRAY_MEMBER) return STRAY_MEMBER;
    if (!is_likely_member(record, parent, key) &&
        json_schema_find(schema, parent, key, record->scratch, &number, record->err) < 0)
        return MEMBER_STOP;

    if (number != MEMBER_SKIP) {
        record->likely_member = (size_t)number + 1;
        struct json_member *member = json_schema_member(schema, (size_t)number);
        if (!atomic_load_explicit(&member->was_seen, memory_order_relaxed))
            atomic_store(&member->was_seen, true);
        if (is_object) return visit_object(record, (size_t)number);
        if (member->is_wanted) return number;
        record->stray_key = key;
        if (member->is_refused) return REFUSED_MEMBER;
        if (member->has_members && member->has_wanted_members) return NO_OBJECT_MEMBER;
        if (member->field != COLUMN_ABSENT) return MEMBER_SKIP;
    }
    record->stray_key = key;
    return schema->wants_all ? STRAY_MEMBER : MEMBER_SKIP;
}

static bool wants_whole(void *context, int64_t number) {
    const struct json_schema *schema = ((const struct json_record *)context)->schema;
    return (size_t)number < schema->paths.count &&
           json_schema_member(schema, (size_t)number)->is_whole;
}

static bool is_word(const struct json_token *token, const char *word) {
    return token->type == TOKEN_WORD && token->size == strlen(word) &&
           memcmp(token->data, word, token->size) == 0;
}

/* Python writes NaN and Infinity, though JSON has no such words. A NaN is a missing value. */
static bool is_missing(const struct json_token *token) {
    return is_word(token, "null") || is_word(token, "NaN");
}

static bool is_value(const struct json_token *token) {
    if (token->type != TOKEN_WORD) return true;
    if (token->size && (is_digit(token->data[0]) || token->data[0] == '-')) return true;
    return is_word(token, "true") || is_word(token, "false") || is_word(token, "Infinity");
}

/* The items of a list are added later. */
static inline void set_cell(const struct json_record *record, const struct json_token *token,
                            struct cell *cell) {
    if (token->type == TOKEN_LIST) {
        *cell = (struct cell){.type = CELL_LIST};
    } else if (token->type == TOKEN_NESTED) {
        const char *what = token->data[0] == '[' ? "a list of lists" : "a list of objects";
        *cell = (struct cell){.type = CELL_UNREADABLE, .text = span_of(what)};
    } else {
        cell->type = token->type == TOKEN_WHOLE ? CELL_JSON : CELL_TEXT;
        cell->known_ascii = record->is_ascii && token->in_input;
        cell->decimal_comma = false;
        cell->in_chunk = token->in_input;
        cell->text = (struct span){token->data, token->size};
    }
}

static bool add_item(struct json_record *record, size_t number, const struct json_token *token) {
    struct cell item = {.type = CELL_MISSING};
    if (!is_missing(token)) set_cell(record, token, &item);
    record->cells[json_schema_member(record->schema, number)->field].list.count++;
    return array_append(&record->items, &item, sizeof item, record->err) == 0;
}

static bool visit_value(void *context, int64_t number, const struct json_token *token) {
    struct json_record *record = context;
    bool has_value = is_value(token);
    if (!has_value && !is_missing(token)) {
        error_format(record->err, -EINVAL,
                     "this record is not valid JSON: '%s' is no value; put text in double quotes",
                     excerpt((struct span){token->data, token->size}).text);
        return false;
    }
    if (number == STRAY_MEMBER) return !has_value || refuse_stray_key(record);
    if (number == NO_OBJECT_MEMBER) return !has_value || refuse_no_object(record);
    if (number == REFUSED_MEMBER) return !has_value || refuse_late_key(record);
    if (token->is_item) return add_item(record, (size_t)number, token);
    if (!has_value) return true;
    struct cell *cell = claim_cell(record, (size_t)number);
    if (cell) set_cell(record, token, cell);
    return cell != NULL;
}

int json_record_read(struct json_record *record, struct span text, struct error *err) {
    const size_t *filled = record->filled.data;
    for (size_t i = 0; i < record->filled.size / sizeof *filled; i++)
        record->cells[filled[i]] = (struct cell){.type = CELL_MISSING};
    record->filled.size = 0;
    record->items.size = 0;
    record->likely_member = 0;
    record->err = err;
    const struct json_visitor visitor = {record, visit_member, visit_value, wants_whole};
    TRY(json_walk(record->parser, text, &visitor, err));

    /* Only now have the items stopped moving. */
    const struct cell *items = record->items.data;
    for (size_t i = 0; record->items.size && i < record->filled.size / sizeof *filled; i++) {
        struct cell *cell = &record->cells[filled[i]];
        if (cell->type != CELL_LIST) continue;
        cell->list.items = items;
        items += cell->list.count;
    }
    return 0;
}
