/* jsonl: the format of JSON objects, either one on each line, or spread over lines in any way, as
 * in an array or in the output of jq. A file of lines is cut at line ends, so a broken line is only
 * a bad row. In the other sort, cutting has to follow the brackets. */
#include <assert.h>
#include <stdlib.h>

#include "source/formats/json/first_records.h"
#include "source/formats/json/record.h"
#include "source/formats/json/scan.h"
#include "source/formats/lines.h"
#include "source/rows/add_row.h"

/* The schema comes from so many records, as far as they end within so many bytes. */
enum { SCHEMA_RECORDS = 1000, SCHEMA_BYTES = 1 << 20 };

/* The reader's state. */
struct jsonl {
    struct json_schema schema;
    bool has_lines;
    bool has_records;
    bool in_array; /* at the start of the pending text; only the thread that cuts uses this */
};

/* Whether the lines after the first, if there are any, include one that starts a record. A title
 * above delimited text may be JSON too. */
static bool goes_on_as_json(const struct reader *reader) {
    struct span lines[TOP_LINES];
    size_t count = lines_top(reader, lines);
    for (size_t i = 1; i < count; i++)
        if (lines[i].data[lines_byte_order_mark_size(lines[i].data)] == '{' ||
            lines[i].data[0] == '[')
            return true;
    return count < 2;
}

/* The text starts like an object or an array of them. If that ends on its first line, nothing may
 * follow there, or it would rather be the first field of delimited text. */
static bool recognises_text(const struct reader *reader) {
    char *end = reader_pending_end(reader);
    char *start = json_skip_space(reader->pending.data, end);
    char *object = *start == '[' ? json_skip_space(start + 1, end) : start;
    bool is_empty_array = object > start && *object == ']';
    if (!is_empty_array) {
        if (*object != '{') return false;
        char *key = json_skip_space(object + 1, end);
        if (*key != '"' && *key != '}') return false;
    }
    char *value_end;
    struct error too_deep;
    if (json_scan_value(start, line_find(start, '\n'), &value_end, &too_deep) < 0) return true;
    bool is_spread = *start == '[' || span_trim(lines_first(reader)).size == 1;
    if (!is_spread && !goes_on_as_json(reader)) return false;
    if (!value_end) return true;
    while (*value_end == ' ') value_end++;
    return *value_end == '{' || json_skip_space(value_end, end) >= line_find(value_end, '\n');
}

static const char *describe_near_miss(const struct reader *reader) {
    struct span lines[TOP_LINES];
    size_t count = lines_top(reader, lines);
    if (count && span_starts_with(lines[0], span_of("{'")))
        return "a Python dict; write it with json.dumps to make it JSON";
    if (count < 2 || lines[0].data[0] == '{' || lines[0].data[0] == '[') return NULL;
    bool is_object =
        span_starts_with(lines[1], span_of("{\"")) && lines[1].data[lines[1].size - 1] == '}';
    return is_object ? "a title or a comment above JSON; remove it, or set skip_rows" : NULL;
}

/* Finds the record that follows *at, and moves *at past it. Returns 1, or 0 if no whole record
 * comes before end. *at then stays in front of the incomplete one, or of the fault. */
static int next_spread_record(char **at, char *end, bool *in_array, struct span *record,
                              struct error *err) {
    *at = json_skip_separators(*at, end, in_array);
    if (*at == end) return 0;
    if (**at != '{')
        return error_set(err, -EBADMSG,
                         "expected a JSON object, but found '%s'; write one object on each line, "
                         "or one array of objects",
                         excerpt((struct span){*at, line_size(*at)}).text);
    char *record_end;
    TRY(json_scan_value(*at, end, &record_end, err));
    if (!record_end) return 0;
    *record = (struct span){*at, (size_t)(record_end - *at)};
    *at = record_end;
    return 1;
}

/* The same for a file of lines. is_final says that the last line needs no line end. */
static int next_line_record(char **at, char *end, bool is_final, struct span *record) {
    *at = json_skip_space(*at, end);
    *record = (struct span){*at, line_size(*at)};
    if (*at == end || (*at + record->size == end && !is_final)) return 0;
    *at += record->size;
    return 1;
}

/* Lists the records that the schema comes from, and returns their number. It fails only for a fault
 * that comes before the first of them. */
static int find_first_records(struct reader *reader, struct span *records, struct error *err) {
    const struct jsonl *jsonl = reader->state;
    char *start = reader->pending.data;
    char *end = reader_pending_end(reader);
    char *at = start;
    bool in_array = false;
    int count = 0;
    while (count < SCHEMA_RECORDS) {
        int found = jsonl->has_lines
                        ? next_line_record(&at, end, reader->ended, &records[count])
                        : next_spread_record(&at, end, &in_array, &records[count], err);
        if (found < 0 && !count) {
            reader->line += line_count_ends(start, at);
            return found;
        }
        if (found <= 0 || (count && at - start > SCHEMA_BYTES)) break;
        count++;
    }
    return count;
}

static int start(struct reader *reader, struct error *err) {
    struct jsonl *jsonl = calloc(1, sizeof *jsonl);
    if (!jsonl) return error_memory(err);
    reader->state = jsonl;
    while (!reader->ended && reader->pending.size <= SCHEMA_BYTES)
        TRY(reader_read_more(reader, &reader->line, err));
    struct span first_line = span_trim(lines_first(reader));
    jsonl->has_lines = first_line.size > 1 && first_line.data[0] != '[';

    struct span records[SCHEMA_RECORDS];
    int count = find_first_records(reader, records, err);
    while (count == 0 && !reader->ended) {
        TRY(reader_read_more(reader, NULL, err));
        count = find_first_records(reader, records, err);
    }
    jsonl->has_records = count > 0;
    if (count <= 0) return count;
    return json_first_records_read(&jsonl->schema, reader, records, (size_t)count, err);
}

/* Finds the end of the whole records in the pending text, and of the separators after them. */
static int find_boundary(const struct reader *reader, char **boundary, bool *in_array,
                         struct error *err) {
    char *end = reader_pending_end(reader);
    char *limit = (char *)reader->pending.data + CHUNK_BYTES;
    *boundary = reader->pending.data;
    struct span record;
    int found = 1;
    while (found > 0 && *boundary < limit)
        found = next_spread_record(boundary, end, in_array, &record, err);
    return MIN(found, 0);
}

static int cut_spread_records(struct reader *reader, struct chunk *chunk, struct error *err) {
    struct jsonl *jsonl = reader->state;
    for (;;) {
        if (!reader->ended && reader->pending.size < CHUNK_BYTES / 2)
            TRY(reader_read_more(reader, &chunk->error_line, err));
        char *boundary;
        int rc = find_boundary(reader, &boundary, &jsonl->in_array, err);
        size_t size = (size_t)(boundary - (char *)reader->pending.data);
        /* The records before a fault go first, and the next call meets it again. */
        if (size) {
            TRY(reader_take(reader, size, chunk, err));
            return 1;
        }
        TRY(rc);
        if (reader->ended && !reader->pending.size && !jsonl->in_array) return 0;
        if (reader->ended)
            return error_set(err, -EBADMSG,
                             "the file ends before this %s is closed; if it is cut short, copy it "
                             "again",
                             reader->pending.size ? "record" : "array");
        TRY(reader_read_more(reader, &chunk->error_line, err));
    }
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    const struct jsonl *jsonl = reader->state;
    return jsonl->has_lines ? lines_cut(reader, chunk, err)
                            : cut_spread_records(reader, chunk, err);
}

struct parsing {
    const struct source_request *request;
    struct json_record record;
};

static int add_record(void *context, char *text, size_t size, struct source_block *block,
                      struct error *err) {
    struct parsing *parsing = context;
    struct json_record *record = &parsing->record;
    TRY(json_record_read(record, (struct span){text, size}, err));
    return add_row(&record->schema->selection, parsing->request, record->cells, block, err);
}

/* Cutting has checked the text between the records. */
static int parse_spread_records(const struct reader *reader, struct chunk *chunk,
                                struct parsing *parsing, struct source_block *block,
                                struct error *err) {
    char *counted = chunk->bytes.data; /* block->lines has the line ends before this */
    char *end = counted + chunk->bytes.size;
    for (char *at = counted; (at = memchr(at, '{', (size_t)(end - at)));) {
        block->lines += line_count_ends(counted, at);
        counted = at;
        TRY(json_scan_value(counted, end, &at, err));
        assert(at);
        size_t size = (size_t)(at - counted);
        if (add_record(parsing, counted, size, block, err) == 0) continue;
        /* A line may hold all the records, so its number does not say enough. */
        error_prefix(err, "in the record '%s', ", excerpt((struct span){counted, size}).text);
        TRY(reader_bad_row(reader, block, err));
    }
    block->lines += line_count_ends(counted, end);
    return 0;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    const struct jsonl *jsonl = reader->state;
    if (jsonl->has_records) selection_start_block(&jsonl->schema.selection, reader->request, block);
    struct parsing parsing = {.request = reader->request};
    int rc = json_record_init(&parsing.record, &jsonl->schema, lines_are_ascii(&chunk->bytes), err);
    if (!rc && jsonl->has_lines) rc = lines_parse(reader, chunk, add_record, &parsing, block, err);
    if (!rc && !jsonl->has_lines) rc = parse_spread_records(reader, chunk, &parsing, block, err);
    json_record_free(&parsing.record);
    return rc;
}

static void finish(struct reader *reader) {
    struct jsonl *jsonl = reader->state;
    if (!jsonl) return;
    if (reader->started) json_schema_report_fields(&jsonl->schema, reader);
    json_schema_free(&jsonl->schema);
    free(jsonl);
}

const struct reader_format jsonl_format = {
    .name = "jsonl",
    .content_types =
        (const char *const[]){"json", "ndjson", "application/json", "application/jsonl",
                              "application/jsonlines", "application/x-ndjson", NULL},
    .recognises_text = recognises_text,
    .has_endless_lines = true,
    .describe_near_miss = describe_near_miss,
    .start = start,
    .cut = cut,
    .parse = parse,
    .finish = finish,
};
