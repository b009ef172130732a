/* csv: the format of delimited text, with any delimiter. A reader's state is the file's struct
 * csv_layout, or NULL if the file is empty. */
#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "source/formats/csv/detect.h"
#include "source/formats/csv/first_row.h"
#include "source/formats/csv/row.h"

#define STRAY_RETURN                                                                               \
    "a carriage return (CR) ends this row in the middle of a line; remove it, or put its field "   \
    "in quotes"
#define QUOTE_REMEDY "correct the quotes, or set 'escape' to backslash or none"

static void run_first_line_hook(struct reader *reader) {
    const struct first_line_hook *hook = &reader->request->first_line;
    if (!hook->take || !reader->pending.size) return;
    if (hook->take(hook->context, lines_first(reader))) lines_drop_first(reader);
}

/* NumPy's savetxt puts "# " in front of the header. */
static void uncomment_header(struct reader *reader) {
    const char *text = reader->pending.data;
    if (strncmp(text, "# ", 2) == 0 && isalpha((unsigned char)text[2])) reader_drop(reader, 2);
}

/* Partitions make fewer names necessary, and so could let a wrong line pass for the header. So they
 * take part in the search only if it fails without them. */
static int find_columns(const struct reader *reader, struct csv_layout *layout, struct error *err) {
    char *text = reader->pending.data;
    char *end = reader_pending_end(reader);
    struct source_request file_alone = *reader->request;
    file_alone.partitions = (struct partitions){0};
    int rc = csv_detect_layout(layout, &file_alone, text, end, err);
    if (rc == -ENOMEM || !reader->request->partitions.names) return rc;
    size_t found;
    if (rc == 0)
        return selection_match(&layout->selection, reader->request, layout->selection.names, &found,
                               err);
    csv_layout_free(layout);
    return csv_detect_layout(layout, reader->request, text, end, err);
}

static int detect_layout(const struct reader *reader, struct csv_layout *layout,
                         struct error *err) {
    TRY(find_columns(reader, layout, err));
    TRY(selection_complete(&layout->selection, reader->request, reader->file->path,
                           layout->field_count, NULL, err));
    char *line_end = line_find(reader->pending.data, '\n');
    layout->has_line_feeds = line_end[0] == '\n' || line_end[1] == '\n';
    return first_row_check(reader, layout, err);
}

/* Tells the user how the file is read. reader->line must still be at the top of the title. */
static void describe_layout(struct reader *reader, const struct csv_layout *layout) {
    char *out = reader->description;
    size_t capacity = sizeof reader->description;
    size_t header_line = reader->line + layout->title_lines;
    text_append(out, capacity, "csv, delimiter %s, ", layout->delimiter_name);
    if (layout->lines_before_data)
        text_append(out, capacity, "header on line %zu", header_line);
    else
        text_append(out, capacity, "no header");
    selection_describe(&layout->selection, reader->request, out, capacity);
    if (layout->title_like_data)
        report_note(reader->request->report, LOG_WARNING,
                    "%s:%zu: the lines above this header are skipped, though some have as many "
                    "fields as a row; if that is right, set skip_rows",
                    reader->file->path, header_line);
}

/* Once one file has its columns in an unusual order, no order is assumed for the later files. */
static void record_unusual_order(const struct reader *reader, const struct csv_layout *layout) {
    const struct source_request *request = reader->request;
    if (!request->usual) return;
    for (size_t i = 0; i < request->column_count; i++)
        if (layout->selection.column_fields[i] != i) request->usual->reordered = reader->file->path;
}

/* pandas saves a data frame that has no columns as one empty field, in quotes. */
static bool is_empty_frame(const struct reader *reader) {
    char *text = reader->pending.data;
    char *end = reader_pending_end(reader);
    return line_size(text) == 2 && memcmp(text, "\"\"", 2) == 0 && line_next(text, end) >= end &&
           !reader_keeps_empty_rows(reader);
}

static int start(struct reader *reader, struct error *err) {
    run_first_line_hook(reader);
    if (!reader->pending.size || is_empty_frame(reader)) return 0;
    if (!reader->request->settings->columns) uncomment_header(reader);

    struct csv_layout *layout = calloc(1, sizeof *layout);
    if (!layout) return error_memory(err);
    reader->state = layout;
    int rc = detect_layout(reader, layout, err);
    if (rc < 0) {
        reader->line += layout->title_lines;
        return rc;
    }
    describe_layout(reader, layout);
    record_unusual_order(reader, layout);
    reader->header_guessed = layout->header_guessed;
    reader->line += layout->lines_before_data;
    reader_drop(reader, layout->bytes_before_data);
    return 0;
}

static char *last_boundary(const struct reader *reader, char *start, char *end) {
    const struct csv_layout *layout = reader->state;
    return csv_last_boundary(&layout->dialect, start, end);
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    bool empty_file = !reader->state;
    return empty_file ? 0 : lines_cut_records(reader, last_boundary, chunk, err);
}

/* Two stray quotes make one field of all the rows between them, and that is valid CSV. So a record
 * of several lines gets a warning if it has enough delimiters for each line to be a row. */
static void warn_of_joined_rows(const struct reader *reader, const struct csv_record *record,
                                struct span text, struct source_block *block) {
    const struct csv_layout *layout = reader->state;
    char delimiter = layout->dialect.delimiter[0];
    if (delimiter == ',' && reader->request->defaults.commas_in_fields) return;
    if (layout->field_count < 2) return;
    size_t delimiters = 0;
    for (size_t i = 0; i < text.size; i++) delimiters += text.data[i] == delimiter;
    if (delimiters < record->lines * (layout->field_count - 1)) return;
    block_warn(block,
               "quotes join %zu lines that each look like a row; if the quotes are just text, set "
               "escape: none",
               record->lines);
}

static int explain_field_count(const struct csv_layout *layout, const struct csv_record *record,
                               const struct source_block *block, struct error *err) {
    const char *remedy = "complete the row";
    if (layout->no_row_fits)
        remedy = "name each of them in 'columns', with any name for one that is not used";
    else if (record->count > layout->field_count)
        remedy = "quote fields that hold the delimiter";
    else if (record->count == 1 && block->lines == 0)
        remedy = "complete the row, or if it is a title or a count, set skip_rows";
    return error_set(err, -EINVAL, "expected %zu fields but found %zu, with the delimiter %s; %s",
                     layout->field_count, record->count, layout->delimiter_name, remedy);
}

/* -EINVAL means that the row is bad. */
static inline int add_record(struct csv_row *row, struct source_block *block, struct error *err) {
    const struct csv_record *record = &row->record;
    if (record->quote_error)
        return error_set(err, -EINVAL,
                         "a quoted field goes on after its closing quote; " QUOTE_REMEDY);
    if (!csv_layout_fits(row->layout, record))
        return explain_field_count(row->layout, record, block, err);
    return csv_row_add(row, block, err);
}

/* Whether a record ends in a lone CR, where the file's lines end otherwise. That is likely to be
 * part of a field. A second line end after it, as in CR CR LF, does no harm. */
static inline bool ends_in_stray_return(const struct csv_layout *layout, struct span text) {
    return text.data[text.size - 1] == '\r' && layout->has_line_feeds &&
           !ends_line(text.data[text.size]);
}

/* Where empty rows are kept, a delimiter or an empty pair of quotes is enough to make a row. */
static inline bool is_blank_record(const struct reader *reader, const struct csv_record *record,
                                   const char *text) {
    if (record->trimmed_count || record->quote_error) return false;
    return !reader_keeps_empty_rows(reader) || (record->count <= 1 && *text != '"');
}

/* Adds or skips the record that has just been split from text. A failure ends the file. */
static inline int handle_record(const struct reader *reader, struct csv_row *row, struct span text,
                                struct source_block *block, struct error *err) {
    const struct csv_layout *layout = reader->state;
    const struct csv_record *record = &row->record;
    /* This is never skipped as a bad row, since the quote may have swallowed many good ones. */
    if (record->quote_error == CSV_UNCLOSED_QUOTE || (record->quote_error && record->lines > 1))
        return error_set(err, -EINVAL,
                         "a quote opens here and is not properly closed; " QUOTE_REMEDY);
    if (is_blank_record(reader, record, text.data)) return 0;

    enum record_type type =
        header_names_classify(&layout->header_names, layout->field_count, record);
    if (type == RECORD_SAME_HEADER) return 0;
    if (type == RECORD_REORDERED_HEADER)
        return error_set(err, -EINVAL,
                         "this is a second header, with the columns in another order; keep the "
                         "parts as separate files");
    if (record->lines > 1) warn_of_joined_rows(reader, record, text, block);
    if (add_record(row, block, err) < 0) return reader_bad_row(reader, block, err);
    return 0;
}

/* A spreadsheet's sums pass for a row, if the word in front of them is in an unused column. */
static bool is_row_of_totals(const struct csv_record *record) {
    static const char *const words[] = {"total", "totals", "grand total", "sum"};
    struct span first = {record->fields[0].text, record->fields[0].size};
    if (first.size && first.data[first.size - 1] == ':') first.size--;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (span_spells(first, words[i])) return true;
    return false;
}

static bool only_blank_lines_follow(const struct reader *reader, char *at, const char *end) {
    while (at < end && lines_is_blank(reader, at)) at = line_next(at, end);
    return at >= end;
}

static int parse_records(const struct reader *reader, struct chunk *chunk, struct csv_row *row,
                         struct source_block *block, struct error *err) {
    const struct csv_layout *layout = reader->state;
    char *at = chunk->bytes.data;
    char *end = at + chunk->bytes.size;
    struct csv_dialect dialect = layout->dialect;
    dialect.keeps_blanks = reader->request->documents != NULL;
    bool follows_stray_return = false;
    while (at < end) {
        if (!row->chunk_is_ascii) at += lines_byte_order_mark_size(at);
        char *next = csv_split(&dialect, at, end, &row->record);
        struct span text = {at, (size_t)(next - at)};
        bool has_stray_return = ends_in_stray_return(layout, text);
        int rc = handle_record(reader, row, text, block, err);
        if (rc == -EINVAL && (has_stray_return || follows_stray_return)) {
            block->lines -= follows_stray_return;
            block->failed_on_row = false;
            return error_set(err, -EINVAL, STRAY_RETURN);
        }
        TRY(rc);
        if (has_stray_return) block_warn(block, STRAY_RETURN);
        if (chunk->is_last && row->record.trimmed_count && is_row_of_totals(&row->record) &&
            only_blank_lines_follow(reader, next, end))
            block_warn(block,
                       "this last row looks like a spreadsheet's totals; if it is, remove it");
        follows_stray_return = has_stray_return;
        block->lines += row->record.lines;
        at = next;
    }
    return 0;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    const struct csv_layout *layout = reader->state;
    assert(layout);
    selection_start_block(&layout->selection, reader->request, block);
    struct csv_row row;
    int rc = csv_row_init(&row, reader, chunk, err);
    if (!rc) rc = parse_records(reader, chunk, &row, block, err);
    csv_row_free(&row);
    return rc;
}

static void finish(struct reader *reader) {
    if (reader->state) csv_layout_free(reader->state);
    free(reader->state);
}

const struct reader_format csv_format = {
    .name = "csv",
    .content_types = (const char *const[]){"text/csv", NULL},
    .start = start,
    .cut = cut,
    .parse = parse,
    .finish = finish,
};
