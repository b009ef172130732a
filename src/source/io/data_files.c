#include "source/io/data_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/strtab.h"
#include "source/io/file_names.h"
#include "source/io/manifest.h"

static int compare_bytes(const void *left, const void *right) {
    const struct source_file *a = left;
    const struct source_file *b = right;
    return strcmp(a->path, b->path);
}

static int compare_naturally(const void *left, const void *right) {
    const struct source_file *a = left;
    const struct source_file *b = right;
    return file_name_compare_naturally(a->path, b->path);
}

static void remove_left_out(struct source_files *files) {
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (files->items[i].is_left_out)
            free(files->items[i].path);
        else
            files->items[kept++] = files->items[i];
    }
    files->count = kept;
}

/* Removes the files that are marked as left out, with a warning, unless all of them are. */
static void leave_out_some(struct source_files *files, const char *reason, struct report *report) {
    size_t count = 0;
    const char *first = NULL;
    for (size_t i = 0; i < files->count; i++) {
        if (!files->items[i].is_left_out) continue;
        if (!first) first = files->items[i].path;
        count++;
    }
    if (count == files->count) {
        for (size_t i = 0; i < files->count; i++) files->items[i].is_left_out = false;
        return;
    }
    if (!count) return;
    char others[48] = "";
    if (count > 1) snprintf(others, sizeof others, " (and %zu more)", count - 1);
    report_note(report, LOG_WARNING,
                "%s%s: %s; to read it, list the files one by one, and to end this warning, move it "
                "away or use a narrower glob",
                first, others, reason);
    remove_left_out(files);
}

static int follow_manifests(struct source_files *files, struct folders *folders,
                            struct error *err) {
    struct manifest manifest = {.folders = folders};
    int rc = 0;
    size_t data_files = 0;
    for (size_t i = 0; !rc && i < files->count; i++) {
        bool is_data = true;
        rc = manifest_check(&manifest, files->items[i].path, &is_data, err);
        files->items[i].is_left_out = !is_data;
        data_files += is_data;
    }
    manifest_free(&manifest);
    TRY(rc);
    if (!data_files)
        return error_set(err, -EINVAL,
                         "%s: the folder's own record lists neither this file nor another that the "
                         "path finds; check the path",
                         files->items[0].path);
    remove_left_out(files);
    return 0;
}

static void warn_of_numbered_parts(const struct source_files *files, struct report *report) {
    for (size_t i = 1; i < files->count; i++) {
        const char *earlier = files->items[i - 1].path;
        const char *later = files->items[i].path;
        if (!file_name_same_series(earlier, later)) continue;
        if (file_name_compare_naturally(earlier, later) < 0) continue;
        report_note(report, LOG_WARNING,
                    "%s is read before %s, as files go in bytewise order; set part_order: natural "
                    "to go by their numbers, or part_order: bytes if this order is right",
                    earlier, later);
        return;
    }
}

int data_files_choose(struct source_files *files, const struct source_settings *settings,
                      struct folders *folders, struct report *report, struct error *err) {
    if (files->items[0].is_named) return 0;
    bool is_natural = settings->part_order == PART_ORDER_NATURAL;
    qsort(files->items, files->count, sizeof *files->items,
          is_natural ? compare_naturally : compare_bytes);
    TRY(follow_manifests(files, folders, err));
    for (size_t i = 0; i < files->count; i++)
        files->items[i].is_left_out = file_name_is_stray(files->items[i].path);
    leave_out_some(files, "not read, as its name marks it as a temporary, backup or side file",
                   report);
    if (settings->part_order == OPTION_UNSET) warn_of_numbered_parts(files, report);
    return 0;
}

struct file_identity {
    uint64_t device, inode;
};

static struct span identity_of(const struct source_file *file, struct file_identity *buffer) {
    if (source_file_is_object(file)) return span_of(file->path);
    *buffer = (struct file_identity){file->status.st_dev, file->status.st_ino};
    return (struct span){(const char *)buffer, sizeof *buffer};
}

static int mark_shared(struct source_files *files, const struct source_files *others,
                       struct error *err) {
    struct strtab identities = {0};
    struct file_identity buffer;
    int rc = 0;
    for (size_t i = 0; !rc && i < others->count; i++) {
        uint32_t number;
        rc = strtab_intern_one(&identities, identity_of(&others->items[i], &buffer), &number, err);
    }
    for (size_t i = 0; !rc && i < files->count; i++) {
        struct source_file *file = &files->items[i];
        bool is_shared = strtab_find_one(&identities, identity_of(file, &buffer)) != STRTAB_ABSENT;
        file->is_left_out = is_shared && !file->is_named;
    }
    strtab_free(&identities);
    return rc;
}

int data_files_separate_splits(struct source_files files[FILE_LISTS], struct report *report,
                               struct error *err) {
    static const char *const keys[] = {"path", "valid_path", "test_path"};
    /* Infer takes no part, since predictions may well be wanted for the rows of another split. */
    for (size_t split = SPLIT_TRAIN; split < SPLIT_INFER; split++) {
        for (size_t other = 0; other < FILE_LISTS; other++) {
            if (other == split || other == SPLIT_INFER || !files[other].count) continue;
            char reason[128];
            snprintf(reason, sizeof reason, "not read for %s, as %s has it too", keys[split],
                     other < SPLIT_INFER ? keys[other] : "another key");
            TRY(mark_shared(&files[split], &files[other], err));
            leave_out_some(&files[split], reason, report);
        }
    }
    return 0;
}
