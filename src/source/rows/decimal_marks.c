#include "source/rows/decimal_marks.h"

#include <inttypes.h>
#include <string.h>

#include "base/number.h"

enum { GROUP_DIGITS = 3 };

static size_t count_digits(struct span text, size_t from) {
    size_t end = from;
    while (end < text.size && is_digit(text.data[end])) end++;
    return end - from;
}

/* Whether the text is one to three digits, groups of three after a separator each, and perhaps a
 * fraction after the other mark. */
static bool is_grouped(struct span text, char separator) {
    size_t at = text.size && (text.data[0] == '-' || text.data[0] == '+');
    size_t leading = count_digits(text, at);
    if (!leading || leading > GROUP_DIGITS || text.data[at] == '0') return false;
    at += leading;
    size_t groups = 0;
    while (at < text.size && text.data[at] == separator) {
        if (count_digits(text, at + 1) != GROUP_DIGITS) return false;
        at += 1 + GROUP_DIGITS;
        groups++;
    }
    char decimal_mark = separator == '.' ? ',' : '.';
    if (at < text.size && text.data[at] == decimal_mark) at += 1 + count_digits(text, at + 1);
    return groups && at == text.size;
}

size_t decimal_marks_ungroup(char *text, size_t size, char separator) {
    if (!is_grouped((struct span){text, size}, separator)) return size;
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (text[i] != separator) text[kept++] = text[i];
    return kept;
}

static void observe_mark(struct mark_example *example, char mark, struct span field,
                         uint64_t line) {
    if (example->may_group || !memchr(field.data, mark, field.size)) return;
    bool may_group = is_grouped(field, mark);
    struct decimal decimal;
    if ((example->text[0] && !may_group) || !decimal_scan(field, true, &decimal)) return;
    *example = (struct mark_example){.may_group = may_group, .line = line};
    snprintf(example->text, sizeof example->text, "%.*s", (int)field.size, field.data);
}

void decimal_marks_observe(struct decimal_marks *marks, struct span field, uint64_t line) {
    observe_mark(&marks->point, '.', field, line);
    observe_mark(&marks->comma, ',', field, line);
}

static void merge_example(struct mark_example *kept, const struct mark_example *later,
                          uint64_t first_line) {
    if (kept->may_group || (kept->text[0] && !later->may_group)) return;
    *kept = *later;
    kept->line += first_line;
}

int decimal_marks_merge(struct decimal_marks *file, const struct decimal_marks *block,
                        uint64_t first_line, struct error *err) {
    merge_example(&file->point, &block->point, first_line);
    merge_example(&file->comma, &block->comma, first_line);
    const struct mark_example *doubtful = file->point.may_group ? &file->point : &file->comma;
    const struct mark_example *other = file->point.may_group ? &file->comma : &file->point;
    if (!doubtful->may_group || !other->text[0]) return 0;
    return error_set(err, -EINVAL,
                     "%" PRIu64 ": '%s' may have a separator of thousands, since line %" PRIu64
                     " has '%s'; give the file's decimal mark, as decimal: comma or decimal: point",
                     doubtful->line, doubtful->text, other->line, other->text);
}
