/* decimal_marks: tells a decimal mark from a separator of thousands, in delimited text.
 * "1.234" is a little over 1 in one country, and 1234 in the next. Where the config does not say
 * which, a file that has such a number and also uses the other mark is refused. */
#pragma once
#include <stdint.h>

#include "base/error.h"

/* One number that has a certain mark. */
struct mark_example {
    char text[32];  /* empty if there has been no such number */
    bool may_group; /* the mark could separate thousands; such a number is preferred */
    uint64_t line;
};

/* What some rows have used. All zeros has seen nothing. */
struct decimal_marks {
    struct mark_example point, comma;
};

/* Takes note of a field that is read as a number. */
void decimal_marks_observe(struct decimal_marks *marks, struct span field, uint64_t line);

/* Adds the marks of a block, whose lines count from first_line, to those of its file. Fails if a
 * number is now in doubt, with a message that starts with its line number. */
int decimal_marks_merge(struct decimal_marks *file, const struct decimal_marks *block,
                        uint64_t first_line, struct error *err);

/* If the text is a number whose thousands are separated by this mark, removes the separators in
 * place. Returns the size that the text then has. */
size_t decimal_marks_ungroup(char *text, size_t size, char separator);
