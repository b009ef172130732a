#include "kinds/common/verify_pairset.h"

#include "sample/pairset_check.h"

struct set_check {
    const struct index_pairset *checked;
    struct index_array table;
};

static int check_members(const struct index_pairset *checked, uint32_t row, struct error *err) {
    const struct pairset *set = &checked->set;
    uint64_t least = 0;
    for (uint64_t at = set->offsets[row]; at < set->offsets[row + 1]; at++) {
        uint32_t member = set->members[at];
        if (member < least || member >= set->columns)
            return array_fault(&checked->members, at, err,
                               "is %" PRIu32 ", and should be at least %" PRIu64
                               " and below %" PRIu32,
                               member, least, set->columns);
        least = member + UINT64_C(1);
    }
    return 0;
}

static uint64_t first_word_of(const struct pairset *set, uint32_t row) {
    if (pairset_uses_bitmap(set)) return row * pairset_bitmap_stride(set);
    return pairset_first_bucket(set, row) * PAIRSET_BUCKET;
}

static int check_rows(void *context, uint64_t first, uint64_t end, struct error *err) {
    const struct set_check *check = context;
    const struct pairset *set = &check->checked->set;
    for (uint32_t row = (uint32_t)first; row < end; row++) {
        TRY(check_members(check->checked, row, err));
        if (set->table && !pairset_table_has_row(set, row))
            return array_fault(&check->table, first_word_of(set, row), err,
                               "starts row %" PRIu32 ", which differs from that row's members",
                               row);
    }
    return 0;
}

int verify_pairset(const struct verify_job *job, struct pairset_form form,
                   struct index_pairset *checked, struct error *err) {
    struct index_starts *offsets = &checked->offsets;
    TRY(verify_starts(job, form.name, "offsets", form.rows, form.least_members, offsets, err));
    if (offsets->runs >= UINT32_MAX)
        return array_fault(&offsets->array, offsets->runs, err, "is past the limit of rows");
    TRY(verify_array(job, form.name, "members", sizeof(uint32_t), offsets->total, &checked->members,
                     err));
    struct pairset *set = &checked->set;
    *set = (struct pairset){.rows = (uint32_t)offsets->runs,
                            .columns = form.columns,
                            .offsets = offsets->at,
                            .members = checked->members.items};

    struct set_check check = {.checked = checked};
    if (form.has_table)
        TRY(verify_array(job, form.name, "table", sizeof *set->table,
                         pairset_table_size(set) / sizeof *set->table, &check.table, err));
    else
        TRY(verify_no_array(job, form.name, "table", err));
    set->table = check.table.items;
    uint64_t bytes = (offsets->total + check.table.count) * sizeof(uint32_t);
    return verify_in_pieces(job, set->rows, bytes, check_rows, &check, err);
}
