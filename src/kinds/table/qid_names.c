#include "kinds/table/qid_names.h"

#include "kinds/common/lookup.h"
#include "kinds/table/table.h"

int qid_names_prepare(struct qid_names *names, size_t worker, const struct source_block *block,
                      size_t column, struct error *err) {
    const struct span *texts = block_values(block, column);
    return numbering_prepare(&names->numbering, worker, texts, texts ? block->rows : 0, err);
}

int qid_names_commit(struct qid_names *names, size_t worker, const int64_t **qids,
                     struct error *err) {
    names->numbers.size = 0;
    TRY(numbering_commit(&names->numbering, worker, &names->numbers, err));
    const uint32_t *numbers = names->numbers.data;
    size_t count = names->numbers.size / sizeof *numbers;
    TRY(array_resize(&names->qids, count * sizeof **qids, err));
    int64_t *wide = names->qids.data;
    for (size_t i = 0; i < count; i++) wide[i] = numbers[i];
    *qids = count ? wide : NULL;
    return 0;
}

int qid_names_write(const struct qid_names *names, const struct index_job *job, struct error *err) {
    const struct strtab *ids = &names->numbering.ids;
    struct lookup_entries entries = {.strings = ids, .count = ids->count};
    return lookup_write(job, QID_LOOKUP, entries, err);
}

void qid_names_free(struct qid_names *names) {
    numbering_free(&names->numbering);
    array_free(&names->numbers);
    array_free(&names->qids);
}
