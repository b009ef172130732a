/* fitting: learns an encoder's dictionaries and bucket ranges from some rows of its input. For
 * an encoder that was loaded from a file, it only fills the room in dictionaries with a capacity.
 *
 * The input may be a pipe, so it is read only once. Until the fit is known, rows wait on disk as
 * drafts (see drafts.h). In those, a value for a dictionary is a provisional number, given by
 * first appearance. The caller takes these steps:
 *
 *   1. For each block: make its drafts, and call fitting_prepare and fitting_commit.
 *   2. Once fitting_has_enough, or at the end of the input: fitting_finish.
 *   3. fitting_pop_rows, until it gives no more rows. Later blocks need only rows_encode. */
#pragma once
#include "base/parallel.h"
#include "base/spool.h"
#include "kinds/encoder/drafts.h"
#include "kinds/kind.h"

/* The rows that may be fitted on. The setting fit_rows may leave fewer. */
struct fit_range {
    uint64_t skip_first; /* rows at the start of the input that are left out */
    uint64_t skip_last;  /* rows at its end that are left out */
    uint64_t max_rows;   /* of those in between, counted from the first */
    /* An extra word of the rows, or 0 for none. A row in which it is not 0 is left out, and does
     * not count towards the numbers above. */
    size_t held_out_word;
};

/* Its members are private. */
struct fitting {
    struct encoder *encoder;
    const struct row_format *format;
    struct report *report;
    struct fit_range range;
    uint64_t fit_rows;
    bool samples; /* the rows are spread over the range, and are not its first */
    uint64_t min_count;
    bool grows; /* the encoder is from a file */

    struct dictionary_fit *dictionaries; /* for each field that owns a dictionary */
    size_t dictionary_count;
    struct array texts[THREAD_LIMIT]; /* struct span: where each worker gathers values */
    size_t first_bucketized;          /* among the encoder's fields */
    size_t bucketized_count;

    struct spool drafts;
    uint64_t candidates; /* the drafts ever committed, but for those marked as held out */
    struct array buffer;
};

/* The fitting borrows the format and its encoder. Call fitting_free after success or failure, once
 * no thread is in fitting_prepare. A zeroed struct may be freed too. */
int fitting_init(struct fitting *fitting, struct encoder *encoder, const struct row_format *format,
                 const struct encoder_settings *settings, struct fit_range range,
                 const struct index_job *job, struct error *err);
void fitting_free(struct fitting *fitting);

/* Numbers a block's values for the dictionaries. Any thread may call it, with its own worker. */
int fitting_prepare(struct fitting *fitting, size_t worker, const struct drafts *drafts,
                    struct error *err);

/* Puts those numbers into the block's drafts, and queues the drafts. It and the functions below are
 * for one thread at a time, and blocks must come in file order. */
int fitting_commit(struct fitting *fitting, size_t worker, struct drafts *drafts,
                   struct error *err);

/* Whether later rows can make no difference to the fit. */
bool fitting_has_enough(const struct fitting *fitting);

/* Fits the encoder. The rows that the range skips must have been committed. Other threads may still
 * be in fitting_prepare; their drafts need drafts_to_rows. */
int fitting_finish(struct fitting *fitting, struct error *err);

/* Takes some drafts off the queue, in order, and gives them as finished rows. Those are valid until
 * the next call. *count is 0 once the queue is empty. */
int fitting_pop_rows(struct fitting *fitting, const uint32_t **rows, size_t *count,
                     struct error *err);
