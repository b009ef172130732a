#include "source/rows/names.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum {
    NAMES_SHOWN = 50,
    /* A longer text is rather a whole line under the wrong delimiter. It matches only itself. */
    MAX_NORMALISED_BYTES = 4096,
};

struct places {
    size_t first, second; /* second is COLUMN_ABSENT if the name occurs once */
};

static bool drop_suffix(struct span *name, const char *suffix) {
    size_t size = strlen(suffix);
    if (name->size <= size || memcmp(name->data + name->size - size, suffix, size) != 0)
        return false;
    name->size -= size;
    return true;
}

bool names_declares_list(struct span name) {
    return drop_suffix(&name, ":token_seq") || drop_suffix(&name, ":float_seq");
}

static bool is_ascii(struct span text) {
    for (size_t i = 0; i < text.size; i++)
        if (!isascii(text.data[i])) return false;
    return true;
}

static int append_folded(struct array *out, struct span name, struct error *err) {
    if (is_ascii(name) || !text_valid(name)) {
        TRY(array_append(out, name.data, name.size, err));
        char *text = out->data;
        for (size_t i = 0; i < out->size; i++) text[i] = (char)tolower((unsigned char)text[i]);
        return 0;
    }
    uint8_t *folded;
    ptrdiff_t size =
        utf8proc_map((const uint8_t *)name.data, (ptrdiff_t)name.size, &folded,
                     UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    if (size < 0) return error_memory(err);
    int rc = array_append(out, folded, (size_t)size, err);
    free(folded);
    return rc;
}

/* Changes *name to the form in which names are compared. That may lie in scratch. */
static int normalise(struct span *name, struct array *scratch, struct error *err) {
    static const char *const suffixes[] = {":token", ":token_seq", ":float", ":float_seq"};
    if (name->size > MAX_NORMALISED_BYTES) return 0;
    scratch->size = 0;
    TRY(append_folded(scratch, *name, err));
    *name = span_trim((struct span){scratch->data, scratch->size});
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) drop_suffix(name, suffixes[i]);
    return 0;
}

static int add_name(struct name_index *index, struct span name, size_t place, struct array *scratch,
                    struct error *err) {
    TRY(normalise(&name, scratch, err));
    size_t known = index->normal_names.count;
    uint32_t number;
    TRY(strtab_intern_one(&index->normal_names, name, &number, err));
    if (number == known) {
        struct places places = {.first = place, .second = COLUMN_ABSENT};
        return array_append(&index->places, &places, sizeof places, err);
    }
    struct places *places = (struct places *)index->places.data + number;
    places->second = MIN(places->second, place);
    return 0;
}

int name_index_init(struct name_index *index, const json_t *names, struct error *err) {
    *index = (struct name_index){0};
    struct array scratch = {0};
    int rc = 0;
    for (size_t i = 0; !rc && i < json_array_size(names); i++)
        rc = add_name(index, names_at(names, i), i, &scratch, err);
    array_free(&scratch);
    return rc;
}

void name_index_free(struct name_index *index) {
    strtab_free(&index->normal_names);
    array_free(&index->places);
}

static int find_places(const struct name_index *index, struct span name, struct array *scratch,
                       struct places *places, struct error *err) {
    *places = (struct places){COLUMN_ABSENT, COLUMN_ABSENT};
    TRY(normalise(&name, scratch, err));
    uint32_t number = strtab_find_one(&index->normal_names, name);
    if (number == STRTAB_ABSENT) return 0;
    assert(index->places.data);
    *places = ((const struct places *)index->places.data)[number];
    return 0;
}

int name_index_find(const struct name_index *index, struct span name, struct array *scratch,
                    size_t *first, struct error *err) {
    struct places places;
    int rc = find_places(index, name, scratch, &places, err);
    *first = places.first;
    return rc;
}

bool names_within(const json_t *subset, const json_t *all) {
    struct name_index index;
    struct array scratch = {0};
    struct error err;
    bool within = name_index_init(&index, all, &err) == 0;
    for (size_t i = 0; within && i < json_array_size(subset); i++) {
        size_t place;
        within = name_index_find(&index, names_at(subset, i), &scratch, &place, &err) == 0 &&
                 place != COLUMN_ABSENT;
    }
    array_free(&scratch);
    name_index_free(&index);
    return within;
}

/* Whether two names have the same letters, whatever their case and the separators between them. */
static bool is_loose_match(struct span name, const char *spelling) {
    static const char separators[] = "_- ";
    if (name.size > MAX_NORMALISED_BYTES) return false;
    for (size_t i = 0; i < name.size; i++) {
        if (memchr(separators, name.data[i], sizeof separators - 1)) continue;
        spelling += strspn(spelling, separators);
        if (!*spelling || tolower((unsigned char)name.data[i]) != tolower(*spelling)) return false;
        spelling++;
    }
    return !*spelling;
}

static void add_places(struct places *all, struct places more) {
    if (all->first == COLUMN_ABSENT)
        *all = more;
    else if (all->second == COLUMN_ABSENT)
        all->second = more.first;
}

static struct places find_loosely(const struct name_index *index, const char *const *spellings) {
    struct places all = {COLUMN_ABSENT, COLUMN_ABSENT};
    for (size_t number = 0; number < index->normal_names.count; number++) {
        struct span name = strtab_get(&index->normal_names, number);
        const char *const *spelling = spellings;
        while (*spelling && !is_loose_match(name, *spelling)) spelling++;
        if (*spelling) add_places(&all, ((const struct places *)index->places.data)[number]);
    }
    return all;
}

static int find_column(const struct name_index *index, const struct source_column *column,
                       struct array *scratch, struct places *all, struct error *err) {
    if (column->name) return find_places(index, span_of(column->name), scratch, all, err);
    *all = (struct places){COLUMN_ABSENT, COLUMN_ABSENT};
    if (!column->usual_names) return 0;
    for (const char *const *spelling = column->usual_names; *spelling; spelling++) {
        struct places places;
        TRY(find_places(index, span_of(*spelling), scratch, &places, err));
        add_places(all, places);
    }
    if (all->first == COLUMN_ABSENT && !column->optional)
        *all = find_loosely(index, column->usual_names);
    return 0;
}

static int explain_missing(const json_t *names, const struct source_column *column,
                           struct error *err) {
    const char *const given[] = {column->name, NULL};
    const char *const *spellings = column->name ? given : column->usual_names;
    assert(spellings);
    char tried[200] = "";
    for (size_t i = 0; spellings[i]; i++)
        text_append(tried, sizeof tried, "%s'%s'", i ? " or " : "", spellings[i]);
    char present[400] = "";
    for (size_t i = 0; i < json_array_size(names) && i < NAMES_SHOWN; i++)
        text_append(present, sizeof present, "%s%s", i ? ", " : "",
                    excerpt(names_at(names, i)).text);
    return error_set(
        err, -ENOENT,
        "no column is named %s (there are: %s); name the right one in the key '%s'%s%s", tried,
        present, column->key, column->remedy ? ", or " : "", column->remedy ? column->remedy : "");
}

static int check_places(const json_t *names, const struct source_column *column,
                        struct places places, struct error *err) {
    if (places.second != COLUMN_ABSENT)
        return error_set(err, -EINVAL,
                         "columns %zu ('%s') and %zu ('%s') could both be the %s; rename one, or "
                         "choose with the key '%s'",
                         places.first + 1, excerpt(names_at(names, places.first)).text,
                         places.second + 1, excerpt(names_at(names, places.second)).text,
                         column->key, column->key);
    if (places.first != COLUMN_ABSENT || column->optional || !column_is_named(column)) return 0;
    return explain_missing(names, column, err);
}

int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *indexes, size_t *found, struct error *err) {
    struct name_index index;
    struct array scratch = {0};
    int rc = name_index_init(&index, names, err);
    *found = 0;
    for (size_t i = 0; i < count && rc != -ENOMEM; i++) {
        struct places places;
        if (find_column(&index, &columns[i], &scratch, &places, err) < 0) rc = -ENOMEM;
        indexes[i] = places.first;
        *found += places.first != COLUMN_ABSENT;
        if (rc == 0) rc = check_places(names, &columns[i], places, err);
    }
    array_free(&scratch);
    name_index_free(&index);
    return rc;
}
