#include "kinds/clicks/splits.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/temporary.h"
#include "kinds/clicks/clicks.h"
#include "kinds/common/indexing.h"

enum { POP_BYTES = 1 << 20 }; /* of waiting rows at a time */

/* A head is cut in the order test, valid, train. This gives the first split from `split` on in that
 * order that takes any rows. Train always does. */
static enum split next_in_head(const struct splits *splits, enum split split) {
    while (split != SPLIT_TRAIN && !splits->quotas[split]) split--;
    return split;
}

static void set_quotas(struct splits *splits) {
    const struct clicks_settings *settings = splits->job->settings;
    int64_t train_rows = settings->rows[SPLIT_TRAIN];
    splits->quotas[SPLIT_TRAIN] = train_rows == OPTION_UNSET ? UINT64_MAX : (uint64_t)train_rows;
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        if (kind_holds_out(splits->job, split, settings->rows[split] != 0, "rows"))
            splits->quotas[split] = (uint64_t)settings->rows[split];
    }

    if (settings->holdout == HOLDOUT_TIME) {
        for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++)
            if (splits->format->cut.cuts[split]) splits->quotas[split] = UINT64_MAX;
        return;
    }
    uint64_t held_out = splits->quotas[SPLIT_VALID] + splits->quotas[SPLIT_TEST];
    if (settings->holdout == HOLDOUT_HEAD)
        splits->head_rows = held_out;
    else
        splits->tail_rows = held_out;
}

int splits_init(struct splits *splits, const struct index_job *job, const struct log_format *format,
                struct error *err) {
    *splits = (struct splits){
        .job = job,
        .format = format,
        .possible_tail.folder = job->scratch_folder,
    };
    set_quotas(splits);
    splits->current = splits->head_rows ? next_in_head(splits, SPLIT_TEST) : SPLIT_TRAIN;

    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        splits->later[split].folder = job->scratch_folder;
        splits->ids[split] = array_zeroed(format->row.encoder->count, sizeof(struct id_counts));
        if (!splits->ids[split]) return error_memory(err);
    }
    for (size_t label = 0; label < LABEL_VALUES; label++) {
        splits->rows_by_label[label] = temporary_scratch(job->scratch_folder);
        if (!splits->rows_by_label[label]) return temporary_scratch_failed(err);
    }
    return 0;
}

void splits_free(struct splits *splits) {
    for (size_t label = 0; label < LABEL_VALUES; label++)
        if (splits->rows_by_label[label]) fclose(splits->rows_by_label[label]);
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        free(splits->ids[split]);
        spool_free(&splits->later[split]);
    }
    spool_free(&splits->possible_tail);
    overlap_free(&splits->overlap);
    array_free(&splits->gathered);
    array_free(&splits->scratch);
}

static int append_row_numbers(FILE *file, const uint64_t *numbers, size_t count,
                              struct error *err) {
    if (fwrite(numbers, sizeof *numbers, count, file) != count)
        return temporary_scratch_failed(err);
    return 0;
}

/* Counts the clicks, and for train also lists the rows with each label. */
static int record_labels(struct splits *splits, const uint32_t *rows, size_t count,
                         struct error *err) {
    size_t stride = splits->format->row.row_words;
    size_t label_word = splits->format->label_word;
    uint64_t first_row = splits->rows[splits->current];
    TRY(array_reserve(&splits->scratch, LABEL_VALUES * count * sizeof(uint64_t), err));
    uint64_t *non_clicks = splits->scratch.data;
    uint64_t *clicks = non_clicks + count;
    size_t non_click_count = 0;
    size_t click_count = 0;
    for (size_t i = 0; i < count; i++) {
        /* A branch on the label would be mispredicted, so the row is written to both lists, and
         * only one of them grows. */
        bool click = rows[i * stride + label_word] != 0;
        non_clicks[non_click_count] = first_row + i;
        clicks[click_count] = first_row + i;
        non_click_count += !click;
        click_count += click;
    }
    splits->clicks[splits->current] += click_count;

    if (splits->current != SPLIT_TRAIN) return 0;
    TRY(append_row_numbers(splits->rows_by_label[NON_CLICK], non_clicks, non_click_count, err));
    return append_row_numbers(splits->rows_by_label[CLICK], clicks, click_count, err);
}

/* Only splits with files of their own are compared with train, not those cut from 'path'. */
static int record_hashes(struct splits *splits, const uint32_t *rows, size_t count,
                         struct error *err) {
    if (splits->current == SPLIT_INFER || !splits->job->files[splits->current].count) return 0;
    const struct log_format *format = splits->format;
    TRY(array_reserve(&splits->scratch, count * sizeof(uint64_t), err));
    uint64_t *hashes = splits->scratch.data;
    for (size_t i = 0; i < count; i++)
        memcpy(&hashes[i], rows + i * format->row.row_words + format->stored_words, sizeof *hashes);
    return overlap_add(&splits->overlap, splits->job, splits->current, hashes, count, err);
}

/* Copies to scratch the words of each row that the index keeps. */
static int shorten_rows(struct splits *splits, const uint32_t *rows, size_t count,
                        struct error *err) {
    size_t stride = splits->format->row.row_words;
    size_t stored = splits->format->stored_words;
    TRY(array_reserve(&splits->scratch, count * stored * sizeof *rows, err));
    uint32_t *out = splits->scratch.data;
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * stored, rows + i * stride, stored * sizeof *rows);
    return 0;
}

/* Appends rows to the current split. */
static int write_rows(struct splits *splits, const uint32_t *rows, size_t count,
                      struct error *err) {
    rows_count_ids(&splits->format->row, rows, count, splits->ids[splits->current]);
    TRY(record_labels(splits, rows, count, err));
    if (splits->format->has_hash) TRY(record_hashes(splits, rows, count, err));
    if (splits->format->row.row_words > splits->format->stored_words) {
        TRY(shorten_rows(splits, rows, count, err));
        rows = splits->scratch.data;
    }
    splits->rows[splits->current] += count;
    size_t size = count * splits->format->stored_words * sizeof *rows;
    return store_writer_append(splits->job->writer, rows, size, err);
}

static int close_split(struct splits *splits, struct error *err) {
    store_writer_t *writer = splits->job->writer;
    enum store_role role = splits->current == SPLIT_INFER ? STORE_INFER : STORE_CANONICAL;
    TRY(store_writer_end(writer, split_names[splits->current], "rows", role, err));
    if (splits->current != SPLIT_TRAIN) return 0;
    FILE *const *lists = splits->rows_by_label;
    TRY(store_writer_add_file(writer, "train", "others", STORE_DERIVED, lists[NON_CLICK], err));
    return store_writer_add_file(writer, "train", "clicks", STORE_DERIVED, lists[CLICK], err);
}

/* Writes rows of 'path', and moves on when a split of the head is full. Rows that are past
 * train_rows are dropped. */
static int write_within_quotas(struct splits *splits, const uint32_t *rows, size_t count,
                               struct error *err) {
    while (true) {
        uint64_t room = splits->quotas[splits->current] - splits->rows[splits->current];
        size_t taken = MIN(count, room);
        TRY(write_rows(splits, rows, taken, err));
        if (taken == count || splits->current == SPLIT_TRAIN) return 0;

        assert(splits->head_rows);
        TRY(close_split(splits, err));
        splits->current = next_in_head(splits, splits->current - 1);
        rows += taken * splits->format->row.row_words;
        count -= taken;
    }
}

/* Writes the oldest of a spool's rows, until only `keep` of them are left. */
static int write_waiting(struct splits *splits, struct spool *spool, uint64_t keep,
                         struct error *err) {
    size_t row_bytes = splits->format->row.row_words * sizeof(uint32_t);
    uint64_t waiting = spool_size(spool) / row_bytes;
    while (waiting > keep) {
        size_t count = MIN(waiting - keep, POP_BYTES / row_bytes);
        TRY(spool_pop(spool, count * row_bytes, &splits->gathered, err));
        TRY(write_within_quotas(splits, splits->gathered.data, count, err));
        waiting -= count;
    }
    return 0;
}

/* Writes the training rows among some rows of 'path', and keeps the others for later. */
static int divide_by_time(struct splits *splits, const uint32_t *rows, size_t count,
                          struct error *err) {
    size_t stride = splits->format->row.row_words;
    size_t row_bytes = stride * sizeof *rows;
    struct array *gathered = &splits->gathered;
    for (enum split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
        gathered->size = 0;
        for (const uint32_t *row = rows; row < rows + count * stride; row += stride)
            if (row[splits->format->split_word] == split)
                TRY(array_append(gathered, row, row_bytes, err));
        if (!gathered->size) continue;
        if (split == SPLIT_TRAIN)
            TRY(write_within_quotas(splits, gathered->data, gathered->size / row_bytes, err));
        else
            TRY(spool_push(&splits->later[split], gathered->data, gathered->size, err));
    }
    return 0;
}

int splits_add(struct splits *splits, enum split files, const uint32_t *rows, size_t count,
               struct error *err) {
    if (files != SPLIT_TRAIN) {
        splits->current = files;
        return write_rows(splits, rows, count, err);
    }
    if (splits->format->split_word) return divide_by_time(splits, rows, count, err);
    if (!splits->tail_rows) return write_within_quotas(splits, rows, count, err);

    size_t size = count * splits->format->row.row_words * sizeof *rows;
    TRY(spool_push(&splits->possible_tail, rows, size, err));
    return write_waiting(splits, &splits->possible_tail, splits->tail_rows, err);
}

static int write_tail(struct splits *splits, struct error *err) {
    uint64_t left = splits->tail_rows;
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        if (!splits->quotas[split]) continue;
        splits->current = split;
        left -= splits->quotas[split];
        TRY(write_waiting(splits, &splits->possible_tail, left, err));
        TRY(close_split(splits, err));
    }
    assert(spool_size(&splits->possible_tail) == 0);
    return 0;
}

static int write_later(struct splits *splits, struct error *err) {
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        if (!splits->quotas[split]) continue;
        splits->current = split;
        TRY(write_waiting(splits, &splits->later[split], 0, err));
        TRY(close_split(splits, err));
    }
    return 0;
}

int splits_end(struct splits *splits, enum split files, struct error *err) {
    splits->current = files;
    TRY(close_split(splits, err));
    if (files == SPLIT_TRAIN && splits->tail_rows) TRY(write_tail(splits, err));
    if (files == SPLIT_TRAIN && splits->format->split_word) TRY(write_later(splits, err));
    return 0;
}
