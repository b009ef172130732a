#include "kinds/triples/idmap.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kinds/common/indexing.h"
#include "kinds/common/numbering.h"

enum { COLUMNS = 2 };

/* Names such as "Gene::123" are common, so "::" is the last delimiter to try. */
const struct text_defaults idmap_name_defaults = {
    .delimiters = (const char *const[]){"tab", "comma", "semicolon", "pipe", "space", "::", NULL},
    .literal_tabs = true,
};

struct map {
    const char *key, *path;
    struct numbering texts[COLUMNS];
    struct array cells[COLUMNS]; /* uint32_t, numbers in texts */
    size_t first_row;            /* 1 after a header */
    size_t count;                /* of entries */
    uint32_t *rows;              /* for each id: 1 + its row, or 0 */
};

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct map *map = context;
    for (size_t c = 0; c < COLUMNS; c++)
        TRY(numbering_prepare(&map->texts[c], worker, block_values(block, c), block->rows, err));
    return 0;
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    (void)block;
    struct map *map = context;
    for (size_t c = 0; c < COLUMNS; c++)
        TRY(numbering_commit(&map->texts[c], worker, &map->cells[c], err));
    return 0;
}

static struct span cell_at(const struct map *map, size_t column, size_t row) {
    return strtab_get(&map->texts[column].ids, ((const uint32_t *)map->cells[column].data)[row]);
}

/* 007 is a name. */
static bool spells_id(struct span text, int64_t *id) {
    return text.size && is_digit(text.data[0]) && (text.data[0] != '0' || text.size == 1) &&
           number_parse_int(text, id);
}

/* That of a pandas Series is ",0". */
static bool has_header(const struct map *map) {
    int64_t id;
    struct span first = cell_at(map, 0, 0);
    return !first.size || (!spells_id(first, &id) && !spells_id(cell_at(map, 1, 0), &id));
}

/* OpenKE's maps start with the number of entries. A spreadsheet adds delimiters after it. */
static bool take_count_line(void *count, struct span line) {
    size_t at = 0;
    while (at < line.size && line.data[at] == ' ') at++;
    struct span digits = {line.data + at, 0};
    for (; at < line.size && is_digit(line.data[at]); at++) digits.size++;
    while (at < line.size && line.data[at] && strchr(" \t,;|", line.data[at])) at++;
    return at == line.size && number_parse_int(digits, count);
}

/* The keys that describe the triples' files say nothing about a map, but for its encoding. */
static int read_cells(struct map *map, const struct index_job *job,
                      const struct source_files *files, struct error *err) {
    static const struct source_column columns[COLUMNS] = {
        {"first field", "1", .type = COLUMN_TEXT}, {"second field", "2", .type = COLUMN_TEXT}};
    json_t *names = json_pack("[ss]", columns[0].name, columns[1].name);
    struct source_settings settings = {.columns = names,
                                       .format = "csv",
                                       .delimiter = "auto",
                                       .encoding = job->source->encoding,
                                       .header = HEADER_FALSE,
                                       .escape = job->source->escape};
    int64_t declared = -1;
    struct source_request request = kind_request(job, columns, COLUMNS, "");
    request.settings = &settings;
    request.defaults = idmap_name_defaults;
    request.first_line = (struct first_line_hook){take_count_line, &declared};
    int rc = names ? source_read(&request, files, &(struct source_sink){map, prepare, commit},
                                 &(struct source_totals){0}, err)
                   : error_memory(err);
    json_decref(names);
    if (rc < 0) {
        /* The reader's remedy, after the last semicolon, is about those keys. */
        char *remedy = strrchr(err->message, ';');
        if (remedy && rc == -EINVAL && !strstr(remedy, "encoding")) *remedy = '\0';
        text_append(err->message, sizeof err->message, "; %s needs a name and an id on each line",
                    map->key);
    }
    TRY(rc);
    size_t rows = map->cells[0].size / sizeof(uint32_t);
    map->first_row = rows && has_header(map);
    map->count = rows - map->first_row;
    if (!map->count)
        return error_set(err, -ENODATA, "%s: the %s has no entries; check the file", map->path,
                         map->key);
    if (declared < 0 || (size_t)declared == map->count) return 0;
    return error_set(err, -EINVAL,
                     "%s:1: the count line says %" PRId64 ", but %zu entries follow; check that "
                     "the file is whole",
                     map->path, declared, map->count);
}

/* Fills map->rows, and returns the first row whose cell is not a new id, or else the row count. */
static size_t try_ids(const struct map *map, size_t column) {
    size_t row = map->first_row, end = row + map->count;
    memset(map->rows, 0, map->count * sizeof *map->rows);
    for (int64_t id; row < end && spells_id(cell_at(map, column, row), &id) &&
                     (size_t)id < map->count && !map->rows[id];
         row++)
        map->rows[id] = (uint32_t)row + 1;
    return row;
}

static int find_ids(struct map *map, size_t *id_column, struct error *err) {
    if (!(map->rows = array_zeroed(map->count, sizeof *map->rows))) return error_memory(err);
    size_t reached[COLUMNS];
    for (*id_column = 0; *id_column < COLUMNS; ++*id_column)
        if ((reached[*id_column] = try_ids(map, *id_column)) == map->first_row + map->count)
            return 0;
    size_t closer = reached[1] > reached[0];
    return error_set(err, -EINVAL,
                     "%s: neither column holds the ids 0 to %zu, each once: entry %zu has '%s' in "
                     "column %zu; number the %s from 0, without gaps",
                     map->path, map->count - 1, reached[closer] - map->first_row + 1,
                     excerpt(cell_at(map, closer, reached[closer])).text, closer + 1, map->key);
}

static int list_names(const struct map *map, size_t column, struct strtab *names,
                      struct error *err) {
    for (uint32_t id = 0, number; id < map->count; id++) {
        struct span name = cell_at(map, column, map->rows[id] - 1);
        if (!name.size)
            return error_set(err, -EINVAL, "%s: id %" PRIu32 " has no name; fill it in", map->path,
                             id);
        TRY(strtab_intern_one(names, name, &number, err));
        if (number != id)
            return error_set(err, -EINVAL,
                             "%s: '%s' has the ids %" PRIu32 " and %" PRIu32
                             "; give each name in the %s one",
                             map->path, excerpt(name).text, number, id, map->key);
    }
    return 0;
}

int idmap_read(struct strtab *names, const struct index_job *job, const char *key,
               const json_t *paths, struct error *err) {
    const struct source_files *files = kind_files_of(job, paths);
    struct map map = {key, .path = files->items[0].path};
    size_t id_column = 0;
    int rc = read_cells(&map, job, files, err);
    if (!rc) rc = find_ids(&map, &id_column, err);
    if (!rc) rc = list_names(&map, !id_column, names, err);
    for (size_t c = 0; c < COLUMNS; c++) {
        numbering_free(&map.texts[c]);
        array_free(&map.cells[c]);
    }
    free(map.rows);
    return rc;
}
