#include "kinds/common/saved_numbering_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kinds/common/indexing.h"
#include "kinds/common/numbering.h"

enum { COLUMNS = 2 };
enum { NO_COUNT_LINE = -1 };

/* Names such as "Gene::123" are common, so "::" is the last delimiter to try. */
const struct text_defaults name_text_defaults = {
    .delimiters = (const char *const[]){"tab", "comma", "semicolon", "pipe", "space", "::", NULL},
    .literal_tabs = true,
};

/* The whole file is read first, because only then is it known which column holds the ids. */
struct map {
    const char *key;
    const char *path;
    struct numbering texts[COLUMNS]; /* the distinct texts of each column */
    struct array cells[COLUMNS];     /* uint32_t: each row's number in texts */
    int64_t declared_count;          /* from the count line, or NO_COUNT_LINE */
    size_t first_row;                /* 1 after a header, otherwise 0 */
    size_t count;                    /* of entries */
    uint32_t *row_of_id;             /* 1 + the row, or 0 for an id that was not seen */
};

static int prepare_block(void *context, size_t worker, const struct source_block *block,
                         struct error *err) {
    struct map *map = context;
    for (size_t c = 0; c < COLUMNS; c++)
        TRY(numbering_prepare(&map->texts[c], worker, block_values(block, c), block->rows, err));
    return 0;
}

static int commit_block(void *context, size_t worker, const struct source_block *block,
                        struct error *err) {
    (void)block;
    struct map *map = context;
    for (size_t c = 0; c < COLUMNS; c++)
        TRY(numbering_commit(&map->texts[c], worker, &map->cells[c], err));
    return 0;
}

static struct span cell_at(const struct map *map, size_t column, size_t row) {
    const uint32_t *numbers = map->cells[column].data;
    return strtab_get(&map->texts[column].ids, numbers[row]);
}

/* An id has no sign and no leading zero, so "007" is a name. */
static bool parse_id(struct span text, int64_t *id) {
    if (!text.size || !is_digit(text.data[0])) return false;
    if (text.data[0] == '0' && text.size > 1) return false;
    return number_parse_int(text, id);
}

static bool has_header(const struct map *map) {
    struct span left = cell_at(map, 0, 0);
    struct span right = cell_at(map, 1, 0);
    if (!left.size) return true; /* pandas gives a Series the header ",0" */
    int64_t id;
    return !parse_id(left, &id) && !parse_id(right, &id);
}

/* OpenKE's maps start with the number of entries. A spreadsheet adds delimiters after it. */
static bool take_count_line(void *count, struct span line) {
    size_t at = 0;
    while (at < line.size && line.data[at] == ' ') at++;
    size_t start = at;
    while (at < line.size && is_digit(line.data[at])) at++;
    struct span digits = {line.data + start, at - start};
    while (at < line.size && line.data[at] && strchr(" \t,;|", line.data[at])) at++;
    return at == line.size && number_parse_int(digits, count);
}

/* A reader's message ends with a remedy, after the last semicolon. That is usually to change one of
 * the dataset's config keys, of which few apply to a map. */
static void replace_remedy(const struct map *map, struct error *err) {
    char *remedy = strrchr(err->message, ';');
    if (remedy && err->code == -EINVAL && !strstr(remedy, "encoding")) *remedy = '\0';
    text_append(err->message, sizeof err->message,
                "; %s needs a name and an id on each line, or else must be plain JSON in UTF-8",
                map->key);
}

static int read_cells(struct map *map, const struct index_job *job,
                      const struct numbering_text *text, struct error *err) {
    static const struct source_column columns[COLUMNS] = {
        {.key = "first field", .name = "1", .type = COLUMN_TEXT, .id_noun = "name"},
        {.key = "second field", .name = "2", .type = COLUMN_TEXT, .id_noun = "name"},
    };
    json_t *names = json_pack("[ss]", columns[0].name, columns[1].name);
    if (!names) return error_memory(err);

    /* Of the dataset's settings, only the encoding, the escape and ids apply to a map. */
    struct source_settings settings = {
        .columns = names,
        .format = "csv",
        .delimiter = "auto",
        .encoding = job->source->encoding,
        .header = HEADER_FALSE,
        .escape = job->source->escape,
        .ids = text->names_are_ids ? job->source->ids : IDS_TEXT,
    };
    struct source_request request = kind_request(job, columns, COLUMNS, "");
    request.settings = &settings;
    request.defaults = name_text_defaults;
    request.first_line = (struct first_line_hook){take_count_line, &map->declared_count};
    struct source_sink sink = {.context = map, .prepare = prepare_block, .commit = commit_block};
    struct source_totals totals = {0};

    int rc = source_read(&request, text->files, &sink, &totals, err);
    if (rc < 0) replace_remedy(map, err);
    json_decref(names);
    return rc;
}

static int count_entries(struct map *map, struct error *err) {
    size_t rows = map->cells[0].size / sizeof(uint32_t);
    map->first_row = rows && has_header(map) ? 1 : 0;
    map->count = rows - map->first_row;
    if (!map->count)
        return error_set(err, -ENODATA, "%s: the %s has no entries; check the file", map->path,
                         map->key);
    if (map->declared_count != NO_COUNT_LINE && (size_t)map->declared_count != map->count)
        return error_set(err, -EINVAL,
                         "%s:1: the count line says %" PRId64 ", but %zu entries follow; check "
                         "that the file is whole",
                         map->path, map->declared_count, map->count);
    return 0;
}

/* Fills row_of_id from a column, up to the first cell that is not a new id below the count. Returns
 * the number of entries before that cell. */
static size_t read_ids(struct map *map, size_t column) {
    memset(map->row_of_id, 0, map->count * sizeof *map->row_of_id);
    for (size_t entry = 0; entry < map->count; entry++) {
        size_t row = map->first_row + entry;
        int64_t id;
        if (!parse_id(cell_at(map, column, row), &id)) return entry;
        if ((size_t)id >= map->count || map->row_of_id[id]) return entry;
        map->row_of_id[id] = (uint32_t)row + 1;
    }
    return map->count;
}

/* The ids are in the first column that has each of them once, and the names are in the other. */
static int find_name_column(struct map *map, size_t *name_column, struct error *err) {
    map->row_of_id = array_zeroed(map->count, sizeof *map->row_of_id);
    if (!map->row_of_id) return error_memory(err);

    size_t good_ids[COLUMNS];
    for (size_t column = 0; column < COLUMNS; column++) {
        good_ids[column] = read_ids(map, column);
        if (good_ids[column] == map->count) {
            *name_column = 1 - column;
            return 0;
        }
    }

    for (size_t column = 0; column < COLUMNS; column++) {
        struct span first = cell_at(map, column, map->first_row);
        double number;
        if (memchr(first.data, '.', first.size) && number_parse(first, false, &number))
            return error_set(err, -EINVAL,
                             "%s: column %zu has '%s', which is no plain id; write the ids of %s "
                             "without a decimal point",
                             map->path, column + 1, excerpt(first).text, map->key);
    }
    size_t likelier = good_ids[1] > good_ids[0] ? 1 : 0;
    size_t bad_entry = good_ids[likelier];
    return error_set(err, -EINVAL,
                     "%s: neither column holds the ids 0 to %zu, each once: entry %zu has '%s' in "
                     "column %zu; number the %s from 0, without gaps",
                     map->path, map->count - 1, bad_entry + 1,
                     excerpt(cell_at(map, likelier, map->first_row + bad_entry)).text, likelier + 1,
                     map->key);
}

/* For a map whose first column holds the ids. If the names are the same numbers, the file could as
 * well be meant the other way round. */
static int check_direction(const struct map *map, const struct index_job *job, bool may_guess,
                           struct error *err) {
    bool makes_a_difference = false;
    for (size_t id = 0; id < map->count; id++) {
        int64_t name;
        if (!parse_id(cell_at(map, 1, map->row_of_id[id] - 1), &name)) return 0;
        if ((size_t)name >= map->count) return 0;
        /* Both readings agree if the id that is this name has this id as its name. */
        int64_t back;
        bool is_number = parse_id(cell_at(map, 1, map->row_of_id[name] - 1), &back);
        makes_a_difference |= !is_number || (size_t)back != id;
    }
    if (!makes_a_difference) return 0;

    error_format(err, -EINVAL,
                 "%s: both columns hold numbers from 0 to %zu, so either could be the ids%s; give "
                 "%s as JSON, such as {\"name\": id}",
                 map->path, map->count - 1, may_guess ? ", and the first is taken" : "", map->key);
    if (!may_guess) return error_code(-EINVAL);
    report_note(job->report, LOG_WARNING, "%s", err->message);
    return 0;
}

static int add_names(const struct map *map, size_t column, struct strtab *names,
                     struct error *err) {
    for (uint32_t id = 0; id < map->count; id++) {
        struct span name = cell_at(map, column, map->row_of_id[id] - 1);
        if (!name.size)
            return error_set(err, -EINVAL, "%s: id %" PRIu32 " has no name; fill it in", map->path,
                             id);
        uint32_t first_id;
        TRY(strtab_intern_one(names, name, &first_id, err));
        if (first_id != id)
            return error_set(err, -EINVAL,
                             "%s: '%s' has the ids %" PRIu32 " and %" PRIu32
                             "; give each name in the %s one",
                             map->path, excerpt(name).text, first_id, id, map->key);
    }
    return 0;
}

int saved_numbering_read_text(struct strtab *names, const struct index_job *job,
                              const struct numbering_text *text, struct error *err) {
    struct map map = {
        .key = text->key, .path = text->files->items[0].path, .declared_count = NO_COUNT_LINE};
    size_t name_column = 0;
    int rc = read_cells(&map, job, text, err);
    if (!rc) rc = count_entries(&map, err);
    if (!rc) rc = find_name_column(&map, &name_column, err);
    if (!rc && name_column == 1) rc = check_direction(&map, job, text->may_guess, err);
    if (!rc) rc = add_names(&map, name_column, names, err);

    for (size_t c = 0; c < COLUMNS; c++) {
        numbering_free(&map.texts[c]);
        array_free(&map.cells[c]);
    }
    free(map.row_of_id);
    return rc;
}
