#include "kinds/clicks/splits.h"

#include <stdlib.h>

#include "base/temporary.h"
#include "kinds/common/indexing.h"

enum { POPPED_SIZE = 1 << 20 };

/* With a head, the splits come in the order test, valid, train. */
static void skip_uncut(struct splits *splits) {
    while (!splits->cuts[splits->open]) splits->open--;
}

int splits_init(struct splits *splits, const struct index_job *job, const struct row_format *format,
                struct error *err) {
    const struct clicks_settings *settings = job->settings;
    *splits = (struct splits){job, format, .waiting.folder = job->scratch_folder,
                              .dictionaries = encoder_count(format->encoder, FIELD_CATEGORICAL)};
    splits->cuts[SPLIT_TRAIN] = (uint64_t)settings->rows[SPLIT_TRAIN]; /* unset is the highest */
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++) {
        if (kind_holds_out(job, split, settings->rows[split], "rows"))
            splits->cuts[split] = (uint64_t)settings->rows[split];
        *(settings->holdout == HOLDOUT_HEAD ? &splits->head : &splits->tail) += splits->cuts[split];
    }
    splits->open = splits->head ? SPLIT_TEST : SPLIT_TRAIN;
    skip_uncut(splits);
    splits->unknown = array_zeroed(SPLIT_COUNT * splits->dictionaries, sizeof *splits->unknown);
    if (!splits->unknown) return error_memory(err);
    for (size_t label = 0; label < 2; label++)
        if (!(splits->by_label[label] = temporary_scratch(job->scratch_folder)))
            return temporary_scratch_failed(err);
    return 0;
}

void splits_free(struct splits *splits) {
    for (size_t label = 0; label < 2; label++)
        if (splits->by_label[label]) fclose(splits->by_label[label]);
    free(splits->unknown);
    spool_free(&splits->waiting);
    overlap_free(&splits->overlap);
    array_free(&splits->popped);
    array_free(&splits->scratch);
}

static int tally(struct splits *splits, const uint32_t *rows, size_t count, struct error *err) {
    const struct row_format *format = splits->format;
    uint64_t *unknown = splits->unknown + splits->open * splits->dictionaries;
    TRY(array_reserve(&splits->scratch, 2 * count * sizeof(uint64_t), err));
    uint64_t *lists = splits->scratch.data, first = splits->rows[splits->open];
    size_t sizes[2] = {0};
    for (size_t f = 0; f < splits->dictionaries; f++) {
        size_t zeros = 0;
        for (size_t i = 0; i < count; i++) zeros += !rows[i * format->carried + f];
        unknown[f] += zeros;
    }
    for (size_t i = 0; i < count; i++) {
        bool click = rows[i * format->carried + format->stored - 1];
        lists[sizes[0]] = lists[count + sizes[1]] = first + i;
        sizes[0] += !click, sizes[1] += click;
    }
    splits->clicks[splits->open] += sizes[1];
    for (size_t label = 0; splits->open == SPLIT_TRAIN && label < 2; label++)
        if (fwrite(lists + label * count, sizeof *lists, sizes[label], splits->by_label[label]) !=
            sizes[label])
            return temporary_scratch_failed(err);
    return 0;
}

/* Takes the hashes off the rows, leaving the rest in scratch. Rows that are cut from 'path' are
 * not compared with train. */
static int compare(struct splits *splits, const uint32_t *rows, size_t count, struct error *err) {
    const struct row_format *format = splits->format;
    TRY(array_reserve(&splits->scratch, count * format->carried * sizeof *rows, err));
    uint64_t *hashes = splits->scratch.data;
    for (size_t i = 0; i < count; i++)
        memcpy(&hashes[i], rows + i * format->carried + format->stored, sizeof *hashes);
    if (splits->open != SPLIT_INFER && splits->job->files[splits->open].count)
        TRY(overlap_add(&splits->overlap, splits->job, splits->open, hashes, count, err));
    for (size_t i = 0; i < count; i++)
        memcpy((uint32_t *)splits->scratch.data + i * format->stored, rows + i * format->carried,
               format->stored * sizeof *rows);
    return 0;
}

static int write_rows(struct splits *splits, const uint32_t *rows, size_t count,
                      struct error *err) {
    TRY(tally(splits, rows, count, err));
    if (splits->format->hashed) {
        TRY(compare(splits, rows, count, err));
        rows = splits->scratch.data;
    }
    splits->rows[splits->open] += count;
    return store_writer_append(splits->job->writer, rows,
                               count * splits->format->stored * sizeof *rows, err);
}

static int close_split(struct splits *splits, struct error *err) {
    store_writer_t *writer = splits->job->writer;
    TRY(store_writer_end(writer, split_names[splits->open], "rows",
                         splits->open == SPLIT_INFER ? STORE_INFER : STORE_CANONICAL, err));
    if (splits->open != SPLIT_TRAIN) return 0;
    TRY(store_writer_add_file(writer, "train", "others", STORE_DERIVED, splits->by_label[0], err));
    return store_writer_add_file(writer, "train", "clicks", STORE_DERIVED, splits->by_label[1],
                                 err);
}

/* For rows of 'path'. Those past train_rows are dropped. */
static int place(struct splits *splits, const uint32_t *rows, size_t count, struct error *err) {
    for (;;) {
        size_t taken = MIN(count, splits->cuts[splits->open] - splits->rows[splits->open]);
        TRY(write_rows(splits, rows, taken, err));
        if (taken == count || splits->open == SPLIT_TRAIN) return 0;
        TRY(close_split(splits, err));
        splits->open--;
        skip_uncut(splits);
        rows += taken * splits->format->carried, count -= taken;
    }
}

/* Places the rows that are waiting, all but the last kept. */
static int release(struct splits *splits, uint64_t kept, struct error *err) {
    size_t row_size = splits->format->carried * sizeof(uint32_t);
    for (uint64_t waiting; (waiting = spool_size(&splits->waiting) / row_size) > kept;) {
        size_t count = MIN(waiting - kept, POPPED_SIZE / row_size);
        TRY(spool_pop(&splits->waiting, count * row_size, &splits->popped, err));
        TRY(place(splits, splits->popped.data, count, err));
    }
    return 0;
}

int splits_add(struct splits *splits, enum split files, const uint32_t *rows, size_t count,
               struct error *err) {
    if (files != SPLIT_TRAIN) {
        splits->open = files;
        return write_rows(splits, rows, count, err);
    }
    if (!splits->tail) return place(splits, rows, count, err);
    TRY(spool_push(&splits->waiting, rows, count * splits->format->carried * sizeof *rows, err));
    return release(splits, splits->tail, err);
}

int splits_end(struct splits *splits, enum split files, struct error *err) {
    splits->open = files;
    TRY(close_split(splits, err));
    uint64_t left = files == SPLIT_TRAIN ? splits->tail : 0;
    while (left) {
        if (!splits->cuts[++splits->open]) continue;
        TRY(release(splits, left -= splits->cuts[splits->open], err));
        TRY(close_split(splits, err));
    }
    return 0;
}
