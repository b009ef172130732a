/* csv: the reader for delimited text. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "source/formats/csv/detect.h"
#include "source/formats/lines.h"

#define QUOTE_REMEDY "correct the quotes, or set 'escape' to backslash or none"

static void describe(struct reader *reader, const struct csv_layout *layout) {
    char *guess = reader->guess;
    size_t size = sizeof reader->guess;
    text_append(guess, size, "csv, delimiter %s, ", layout->delimiter_name);
    if (layout->top_lines)
        text_append(guess, size, "header on line %zu", reader->line + layout->title_lines);
    else
        text_append(guess, size, "no header");
    selection_describe(&layout->selection, reader->request, guess, size);
}

static void offer_first_line(struct reader *reader) {
    const struct first_line_hook *hook = &reader->request->first_line;
    char *text = reader->pending.data;
    char *end = text + reader->pending.size;
    struct span line = {text, (size_t)(line_find(text, '\n') - text)};
    if (!hook->take(hook->context, line)) return;
    reader_drop(reader, (size_t)(MIN(line_next(text, end), end) - text));
    reader->line++;
}

static int start(struct reader *reader, struct error *err) {
    if (reader->request->first_line.take && reader->pending.size) offer_first_line(reader);
    if (!reader->pending.size) return 0;
    char *text = reader->pending.data;
    bool commented_header =
        strncmp(text, "# ", 2) == 0 && isalpha((unsigned char)text[2]); /* as NumPy writes it */
    if (commented_header && !reader->request->settings->columns) reader_drop(reader, 2);
    struct csv_layout *layout = reader->state = calloc(1, sizeof *layout);
    if (!layout) return error_memory(err);
    int rc = csv_detect_layout(layout, reader->request, text, text + reader->pending.size, err);
    if (!rc)
        rc = selection_settle(&layout->selection, reader->request, reader->file->path,
                              layout->field_count, NULL, err);
    if (rc < 0) {
        reader->line += layout->title_lines;
        return rc;
    }
    describe(reader, layout);
    for (size_t i = 0; reader->request->usual && i < reader->request->column_count; i++)
        if (layout->selection.places[i] != i)
            reader->request->usual->reordered = reader->file->path;
    reader->header_guessed = layout->header_guessed;
    if (layout->title_like_data)
        report_note(reader->request->report, LOG_WARNING,
                    "%s:%zu: the lines above this header are skipped, though some have as many "
                    "fields as a row; if that is right, set skip_rows",
                    reader->file->path, reader->line + layout->title_lines);
    reader->line += layout->top_lines;
    reader_drop(reader, layout->top_bytes);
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

/* Two stray quotes make one field of all the rows between them, which is valid CSV. */
static void doubt_long_record(const struct csv_layout *layout, const struct csv_record *record,
                              struct span text, struct source_block *block) {
    size_t delimiters = 0;
    for (size_t i = 0; i < text.size; i++)
        delimiters += text.data[i] == layout->dialect.delimiter[0];
    if (layout->field_count < 2 || delimiters < record->lines * (layout->field_count - 1)) return;
    block_warn(block,
               "quotes join %zu lines that each look like a row; if the quotes are just text, set "
               "escape: none",
               record->lines);
}

struct row {
    const struct csv_dialect *dialect;
    struct csv_record *record;
    bool plain;
};

static inline struct cell cell_at(void *context, size_t place) {
    struct row *row = context;
    return (struct cell){CELL_TEXT, row->plain, row->dialect->decimal_comma, true,
                         .text = csv_unescape(row->dialect, &row->record->fields[place])};
}

static int add_row(const struct reader *reader, struct row *row, struct source_block *block,
                   struct error *err) {
    const struct csv_record *record = row->record;
    const struct csv_layout *layout = reader->state;
    if (record->fault)
        return error_set(err, -EINVAL,
                         "a quoted field goes on after its closing quote; " QUOTE_REMEDY);
    if (!csv_layout_fits(layout, record))
        return error_set(
            err, -EINVAL, "expected %zu fields but found %zu, with the delimiter %s; %s",
            layout->field_count, record->count, layout->delimiter_name,
            record->count > layout->field_count ? "quote fields that hold the delimiter"
            : record->count == 1 && !block->lines
                ? "complete the row, or if it is a title or a count, set skip_rows"
                : "complete the row");
    return selection_add_row(&layout->selection, reader->request, cell_at, row, block, err);
}

static int parse_records(const struct reader *reader, struct chunk *chunk,
                         struct csv_record *record, struct source_block *block, struct error *err) {
    const struct csv_layout *layout = reader->state;
    struct row row = {&layout->dialect, record, lines_plain(&chunk->bytes)};
    char *end = (char *)chunk->bytes.data + chunk->bytes.size;
    for (char *line = chunk->bytes.data, *next; line < end;
         line = next, block->lines += record->lines) {
        if (!row.plain && strncmp(line, BYTE_ORDER_MARK, 3) == 0) line += 3; /* of a joined part */
        next = csv_split(&layout->dialect, line, end, record);
        /* Never skipped: there is no telling how many good rows the quote has swallowed. */
        if (record->fault == CSV_UNCLOSED_QUOTE || (record->fault && record->lines > 1))
            return error_set(err, -EINVAL,
                             "a quote opens here and is not properly closed; " QUOTE_REMEDY);
        if (!record->filled && !record->fault &&
            !(reader_keeps_empty_rows(reader) && (record->count > 1 || *line == '"')))
            continue;
        enum csv_likeness likeness =
            csv_names_likeness(&layout->names, layout->field_count, record);
        if (likeness == CSV_SAME_HEADER) continue;
        if (likeness == CSV_OTHER_HEADER)
            return error_set(err, -EINVAL,
                             "this is a second header, with the columns in another order; keep the "
                             "parts as separate files");
        if (record->lines > 1 &&
            !(reader->request->defaults.commas_in_fields && *layout->dialect.delimiter == ','))
            doubt_long_record(layout, record, (struct span){line, (size_t)(next - line)}, block);
        if (add_row(reader, &row, block, err) < 0) TRY(reader_bad_row(reader, block, err));
    }
    return 0;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    const struct csv_layout *layout = reader->state;
    struct csv_record record = {array_zeroed(layout->field_count + 1, sizeof *record.fields),
                                .capacity = layout->field_count + 1};
    if (!record.fields) return error_memory(err);
    selection_start_block(&layout->selection, reader->request, block);
    int rc = parse_records(reader, chunk, &record, block, err);
    free(record.fields);
    return rc;
}

static void finish(struct reader *reader) {
    if (reader->state) csv_layout_free(reader->state);
    free(reader->state);
}

const struct reader_format csv_format = {NULL, start, cut, parse, finish};
