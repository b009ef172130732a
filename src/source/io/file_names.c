#include "source/io/file_names.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/number.h"

#define DIGITS "0123456789"

const char *file_name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool file_name_drop_suffix(struct span *path, const char *suffix) {
    size_t size = strlen(suffix);
    if (path->size < size || strncasecmp(path->data + path->size - size, suffix, size) != 0)
        return false;
    path->size -= size;
    return true;
}

const char *const compression_suffixes[] = {".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip", NULL};

struct span file_name_without_compression(const char *path) {
    struct span name = span_of(path);
    for (const char *const *suffix = compression_suffixes; *suffix; suffix++)
        if (file_name_drop_suffix(&name, *suffix)) break;
    return name;
}

static bool matches_any(const char *path, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], file_name_of(path), 0) == 0) return true;
    return false;
}

bool file_name_is_hidden(const char *path) {
    static const char *const patterns[] = {".*", "_*", "dtrain*.cache*", "dval*.cache*"};
    if (fnmatch("_*=*", file_name_of(path), 0) == 0) return false; /* a partition */
    return matches_any(path, patterns, COUNT_OF(patterns));
}

bool file_name_is_stray(const char *path) {
    /* "*.part" is not among these, since Dask gives that name to finished parts. */
    static const char *const patterns[] = {
        "*.tmp",    "*.temp",    "*.partial",  "*.crdownload", "*.incomplete", "*._COPYING_",
        "*.bak",    "*.orig",    "*~",         "*.crc",        "*.md5",        "*.sha256",
        "*.weight", "*.query",   "*.group",    "*.init",       "*.position",   "*.base_margin",
        "README",   "README.md", "README.txt", "LICENSE",      "LICENSE.md",   "LICENSE.txt",
    };
    return matches_any(path, patterns, COUNT_OF(patterns));
}

/* Steps over a run of digits, and returns it without its leading zeros. */
static struct span take_number(const char **at) {
    const char *start = *at + strspn(*at, "0");
    *at = start + strspn(start, DIGITS);
    return (struct span){start, (size_t)(*at - start)};
}

int file_name_compare_naturally(const char *a, const char *b) {
    const char *left = a;
    const char *right = b;
    while (*left || *right) {
        if (is_digit(*left) && is_digit(*right)) {
            struct span first = take_number(&left);
            struct span second = take_number(&right);
            if (first.size != second.size) return first.size < second.size ? -1 : 1;
            int order = memcmp(first.data, second.data, first.size);
            if (order != 0) return order;
        } else if (*left != *right) {
            return (unsigned char)*left - (unsigned char)*right;
        } else {
            left++;
            right++;
        }
    }
    return strcmp(a, b); /* they differ at most in leading zeros */
}

bool file_name_same_series(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, DIGITS);
        b += strspn(b, DIGITS);
        if (*a != *b) return false;
        if (!*a) return true;
    }
}
