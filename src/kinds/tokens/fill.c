/* fill: writes each row's pieces of documents into a batch, and pads the rest. The padding is a
 * piece of its own for position_ids and cu_seqlens. */
#include "kinds/tokens/pieces.h"
#include "sample/prefetch.h"

/* One row of one column. */
struct line {
    void *values; /* NULL if the stream lacks the column, and then nothing is written */
    bool is_wide; /* its values are int64_t, and not int32_t */
};

struct row {
    struct line input_ids, labels, position_ids, document, attention_mask;
    uint64_t width;
    uint64_t length; /* of the pieces so far */
    int32_t *bounds; /* where the end of the next piece goes, or NULL */
    uint64_t offset; /* of the row in the flattened batch */
};

/* Sets the values [at, at + count) of a line, each to an expression of its index i among them. The
 * loops are simple enough for the compiler to vectorise. */
#define WRITE_LINE(line, at, count, value)                                                         \
    do {                                                                                           \
        if ((line).values && (line).is_wide) {                                                     \
            int64_t *restrict out = (int64_t *)(line).values + (at);                               \
            for (size_t i = 0; i < (count); i++) out[i] = (int64_t)(value);                        \
        } else if ((line).values) {                                                                \
            int32_t *restrict out = (int32_t *)(line).values + (at);                               \
            for (size_t i = 0; i < (count); i++) out[i] = (int32_t)(value);                        \
        }                                                                                          \
    } while (0)

static void write_constant(struct line line, size_t at, size_t count, int64_t value) {
    WRITE_LINE(line, at, count, value);
}

static void write_positions(struct line line, size_t at, size_t count, size_t first) {
    WRITE_LINE(line, at, count, first + i);
}

static void write_tokens(const struct tokens_plan *plan, struct line line, size_t at, size_t count,
                         uint64_t first) {
    if (plan->token_size == sizeof(uint16_t)) {
        const uint16_t *restrict tokens = (const uint16_t *)plan->tokens + first;
        WRITE_LINE(line, at, count, tokens[i]);
    } else {
        const uint32_t *restrict tokens = (const uint32_t *)plan->tokens + first;
        WRITE_LINE(line, at, count, tokens[i]);
    }
}

/* How many tokens from first on, up to limit, are all targets or all not, as is_target says. */
static size_t measure_run(const uint64_t *targets, uint64_t first, size_t limit, bool is_target) {
    for (size_t length = 0; length < limit;) {
        uint64_t token = first + length;
        uint64_t word = targets[token / 64];
        uint64_t others = (is_target ? ~word : word) >> (token % 64);
        if (others) return MIN(length + (size_t)__builtin_ctzll(others), limit);
        length += 64 - token % 64;
    }
    return limit;
}

/* Like write_tokens, with IGNORED_LABEL in place of those that are not targets. */
static void write_targets(const struct tokens_plan *plan, struct line line, size_t at, size_t count,
                          uint64_t first) {
    size_t done = 0;
    for (bool is_target = true; done < count; is_target = !is_target) {
        size_t length = count - done;
        if (plan->targets) length = measure_run(plan->targets, first + done, length, is_target);
        if (is_target)
            write_tokens(plan, line, at + done, length, first + done);
        else
            write_constant(line, at + done, length, IGNORED_LABEL);
        done += length;
    }
}

/* Under shift: whether the token that follows a piece in the split is the label of its last. */
static bool predicts_next_token(const struct tokens_plan *plan, const struct piece *piece) {
    if (plan->isolate || plan->packing != PACKING_CONCAT) return piece->goes_on;
    return piece->first + piece->length < plan->token_count;
}

static void write_labels(const struct tokens_plan *plan, const struct row *row,
                         const struct piece *piece) {
    size_t at = row->length;
    if (!plan->shift) {
        size_t ignored = plan->isolate ? 1 : 0;
        write_constant(row->labels, at, ignored, IGNORED_LABEL);
        write_targets(plan, row->labels, at + ignored, piece->length - ignored,
                      piece->first + ignored);
        return;
    }
    if (at && !plan->isolate) write_targets(plan, row->labels, at - 1, 1, piece->first);
    size_t count = piece->length - (predicts_next_token(plan, piece) ? 0 : 1);
    write_targets(plan, row->labels, at, count, piece->first + 1);
    write_constant(row->labels, at + count, piece->length - count, IGNORED_LABEL);
}

/* What pieces and padding have in common. */
static void end_piece(const struct tokens_plan *plan, struct row *row, size_t length) {
    write_positions(row->position_ids, row->length, length, plan->isolate ? 0 : row->length);
    row->length += length;
    if (row->bounds) *row->bounds++ = (int32_t)(row->offset + row->length);
}

static void add_piece(const struct tokens_plan *plan, struct row *row, const struct piece *piece) {
    write_tokens(plan, row->input_ids, row->length, piece->length, piece->first);
    if (row->labels.values) write_labels(plan, row, piece);
    write_constant(row->document, row->length, piece->length, (int64_t)piece->document);
    write_constant(row->attention_mask, row->length, piece->length, 1);
    end_piece(plan, row, piece->length);
}

static void add_padding(const struct tokens_plan *plan, struct row *row) {
    size_t length = row->width - row->length;
    if (!length) return;
    write_constant(row->input_ids, row->length, length, plan->pad_id);
    write_constant(row->labels, row->length, length, IGNORED_LABEL);
    write_constant(row->document, row->length, length, NO_DOCUMENT);
    write_constant(row->attention_mask, row->length, length, 0);
    end_piece(plan, row, length);
}

static struct line line_of(const struct tokens_plan *plan, const struct row_block *rows,
                           size_t column, size_t row) {
    struct line line = {.is_wide = plan->dtype == IDS_INT64};
    size_t value_size = line.is_wide ? sizeof(int64_t) : sizeof(int32_t);
    if (rows->columns[column])
        line.values = (char *)rows->columns[column] + row * rows->widths[column] * value_size;
    return line;
}

static struct row row_at(const struct tokens_plan *plan, const struct row_block *rows,
                         size_t index) {
    struct row row = {
        .input_ids = line_of(plan, rows, plan->columns.input_ids, index),
        .labels = line_of(plan, rows, plan->columns.labels, index),
        .position_ids = line_of(plan, rows, plan->columns.position_ids, index),
        .document = line_of(plan, rows, plan->columns.document, index),
        .offset = (rows->first + index) * (uint64_t)plan->sequence_length,
    };
    size_t last_column = plan->columns.document;
    if (plan->packing == PACKING_NONE) {
        row.attention_mask = line_of(plan, rows, plan->columns.attention_mask, index);
        last_column = plan->columns.attention_mask;
    }
    /* Only a column that is selected has a width. */
    row.width = (uint64_t)plan->sequence_length;
    for (size_t column = 0; column <= last_column; column++)
        if (rows->columns[column]) row.width = rows->widths[column];
    return row;
}

static bool needs_documents(const struct tokens_plan *plan, const struct row *row) {
    if (plan->packing != PACKING_CONCAT || row->document.values || row->bounds) return true;
    return plan->isolate && (row->labels.values || row->position_ids.values);
}

static void prefetch_window(const struct tokens_plan *plan, uint64_t sample) {
    struct piece window = window_of(plan, sample);
    __builtin_prefetch(&plan->directory[window.first / DIRECTORY_STEP]);
    prefetch_row((const char *)plan->tokens + window.first * plan->token_size,
                 window.length * plan->token_size);
}

void tokens_fill(const void *context, const struct row_block *rows) {
    const struct tokens_plan *plan = context;
    int32_t *bounds = plan->cu_seqlens ? rows->columns[plan->columns.cu_seqlens] : NULL;
    for (size_t i = 0; i < rows->count; i++) {
        if (plan->packing == PACKING_CONCAT && i + 1 < rows->count)
            prefetch_window(plan, rows->samples[i + 1]);
        struct row row = row_at(plan, rows, i);
        row.bounds = bounds;
        struct piece piece;
        if (needs_documents(plan, &row)) {
            struct pieces pieces = pieces_of(plan, rows->samples[i]);
            while (pieces_next(&pieces, &piece)) add_piece(plan, &row, &piece);
        } else {
            piece = window_of(plan, rows->samples[i]);
            add_piece(plan, &row, &piece);
        }
        add_padding(plan, &row);
        bounds = row.bounds;
    }
}

/* A stream has either trimmed rows, whose lengths are in tokens, or cu_seqlens. */
void tokens_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                        int64_t *lengths) {
    (void)length_id;
    const struct tokens_plan *plan = context;
    for (size_t i = 0; i < rows->count; i++) {
        struct pieces pieces = pieces_of(plan, rows->samples[i]);
        struct piece piece;
        int64_t tokens = 0;
        int64_t count = 0;
        for (; pieces_next(&pieces, &piece); count++) tokens += (int64_t)piece.length;
        lengths[i] = plan->cu_seqlens ? count + (tokens < plan->sequence_length) : tokens;
    }
}

/* A shifted row also has the token after a piece, as a label. */
static void locate_piece(const struct tokens_plan *plan, struct piece piece, struct pages *pages) {
    uint64_t end = MIN(piece.first + piece.length + plan->shift, plan->token_count);
    pages_want(pages, (const char *)plan->tokens + piece.first * plan->token_size,
               (end - piece.first) * plan->token_size);
    if (plan->targets)
        PAGES_WANT(pages, plan->targets, piece.first / 64, divide_up(end, 64) - piece.first / 64);
}

/* The tokens of a window are found without its documents, so they come first. */
static void locate_window(const struct tokens_plan *plan, uint64_t sample, struct pages *pages) {
    struct piece window = window_of(plan, sample);
    uint64_t first_entry = window.first / DIRECTORY_STEP;
    uint64_t last_entry = (window.first + window.length - 1) / DIRECTORY_STEP + 1;
    PAGES_WANT(pages, plan->directory, first_entry, last_entry - first_entry + 1);
    locate_piece(plan, window, pages);
}

static void locate_pieces(const struct tokens_plan *plan, uint64_t sample, struct pages *pages) {
    struct pieces pieces = pieces_of(plan, sample);
    struct piece piece;
    while (pieces_next(&pieces, &piece)) locate_piece(plan, piece, pages);
}

bool tokens_locate(const void *context, const struct row_block *rows, size_t stage,
                   struct pages *pages) {
    const struct tokens_plan *plan = context;
    bool has_windows = plan->packing == PACKING_CONCAT;
    size_t starts_stage = has_windows ? 1 : 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (stage == starts_stage)
            pieces_locate_starts(plan, rows->samples[i], pages);
        else if (has_windows)
            locate_window(plan, rows->samples[i], pages);
        else
            locate_pieces(plan, rows->samples[i], pages);
    }
    return stage == 0;
}
