#include "source/formats/json/first_records.h"

#include <stdlib.h>

#include "source/formats/json/record.h"
#include "source/formats/json/scan.h"

#define COLUMNS_REMEDY                                                                             \
    "the file is one object, not a series of records; in pandas, save it with orient=\"records\""

/* Bad records are passed over here, unless there is no other. Parsing meets them again. */
static int collect_members(struct json_schema *schema, const struct span *records, size_t count,
                           struct error *err) {
    json_parser_t *parser = json_parser_new();
    if (!parser) return error_memory(err);
    int rc = json_schema_add_record(schema, parser, records[0], err);
    for (size_t i = 1; i < count && rc != -ENOMEM; i++) {
        struct error fault;
        int later_rc = json_schema_add_record(schema, parser, records[i], &fault);
        if (later_rc == -ENOMEM) rc = error_memory(err);
        if (later_rc == 0) rc = 0;
    }
    json_parser_free(parser);
    return rc;
}

/* Gives each feature the length of its first list that has items. */
static int measure_lists(struct json_schema *schema, const struct source_request *request,
                         const struct span *records, size_t count, struct error *err) {
    struct selection *selection = &schema->selection;
    struct json_record record;
    size_t *lengths = array_zeroed(selection->feature_count, sizeof *lengths);
    int rc = json_record_init(&record, schema, false, err);
    if (!lengths) rc = error_memory(err);
    for (size_t i = 0; !rc && i < count; i++) {
        int read_rc = json_record_read(&record, records[i], err);
        if (read_rc == -ENOMEM) rc = read_rc;
        for (size_t j = 0; !read_rc && record.items.size && j < selection->feature_count; j++) {
            size_t field = selection->feature_fields[j];
            if (!lengths[j] && field != COLUMN_ABSENT && record.cells[field].type == CELL_LIST)
                lengths[j] = record.cells[field].list.count;
        }
    }
    if (!rc) rc = selection_set_list_lengths(selection, request, lengths, err);
    json_record_free(&record);
    free(lengths);
    return rc;
}

static bool is_all_there_is(const struct reader *reader, struct span record) {
    char *end = reader_pending_end(reader);
    return reader->ended && json_skip_space((char *)record.data + record.size, end) == end;
}

int json_first_records_read(struct json_schema *schema, struct reader *reader,
                            const struct span *records, size_t count, struct error *err) {
    const struct source_request *request = reader->request;
    TRY(collect_members(schema, records, count, err));
    /* By default pandas writes one object that has an object or a list for each column. */
    bool may_be_columns = count == 1 && is_all_there_is(reader, records[0]) &&
                          schema->paths.count && !schema->has_plain_value;
    bool has_only_lists = may_be_columns && !schema->has_objects;
    if (request->features && (has_only_lists || (may_be_columns && !request->features->listed)))
        return error_set(err, -EINVAL, COLUMNS_REMEDY);
    if (may_be_columns) snprintf(reader->advice, sizeof reader->advice, COLUMNS_REMEDY);

    TRY(json_schema_select(schema, reader, err));
    if (request->features) TRY(measure_lists(schema, request, records, count, err));
    text_append(reader->description, sizeof reader->description, "jsonl");
    selection_describe(&schema->selection, request, reader->description,
                       sizeof reader->description);
    return 0;
}
