#include "kinds/triples/graph.h"

#include <inttypes.h>

#include "kinds/common/indexing.h"
#include "kinds/common/saved_numbering.h"
#include "kinds/common/saved_numbering_text.h"

enum { HEAD, RELATION, TAIL, COLUMNS };

/* Without a map, ids may leave this many unused, and a few more for each triple. */
enum { SPARE_IDS = 1 << 20, SPARE_IDS_EACH = 4 };

struct reading {
    struct graph *graph;
    struct array both[THREAD_LIMIT]; /* struct span: each row's head and then its tail */
};

/* Whether a cell's id is known as it is parsed. Otherwise ids are given by first appearance. */
static bool is_coded(const struct dictionary *dictionary) {
    return dictionary->mapped || dictionary->as_ids;
}

static int encode_name(const struct source_column *column, const struct cell *cell, uint32_t *code,
                       struct error *err) {
    const struct dictionary *dictionary = column->context;
    struct cell_spelling room;
    struct span name = cell_text(cell, &room);
    *code = strtab_find_one(&dictionary->numbering.ids, name);
    if (*code != STRTAB_ABSENT) return 0;
    if (!name.size) return error_set(err, -EINVAL, "the %s is empty; fill it in", column->key);
    int64_t id;
    return error_set(err, -EINVAL, "the %s '%s' is not in %s; add it there, or %s", column->key,
                     excerpt(name).text, dictionary->map_key,
                     number_parse_int(name, &id) ? "if the triples hold ids, set triples_as: ids"
                                                 : "check the order in 'columns'");
}

static int encode_id(const struct source_column *column, const struct cell *cell, uint32_t *code,
                     struct error *err) {
    const struct dictionary *dictionary = column->context;
    int64_t id = 0;
    int64_t count = dictionary->mapped ? (int64_t)dictionary->numbering.ids.count : STRTAB_LIMIT;
    bool whole = cell_integer(cell, &id);
    *code = (uint32_t)id;
    if (whole && id >= 0 && id < count) return 0;
    struct cell_spelling room;
    return error_set(err, -EINVAL, "the %s '%s' is not an id from 0 to %" PRId64 "; %s",
                     column->key, excerpt(cell_text(cell, &room)).text, count - 1,
                     whole ? "check the maps, and the order in 'columns'"
                           : "if the triples hold names, remove triples_as, and if this is a "
                             "header, set header: true");
}

static struct source_column column_of(const struct dictionary *dictionary, const char *key,
                                      const char *name, const char *const *usual_names) {
    return (struct source_column){
        .key = key,
        .name = name,
        .usual_names = usual_names,
        .type = is_coded(dictionary) ? COLUMN_CODE : COLUMN_ID,
        .encode = dictionary->as_ids ? encode_id : encode_name,
        .context = dictionary,
        .id_noun = dictionary->noun,
    };
}

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct reading *reading = context;
    struct graph *graph = reading->graph;
    if (!is_coded(&graph->relations))
        TRY(numbering_prepare(&graph->relations.numbering, worker, block_values(block, RELATION),
                              block->rows, err));
    if (is_coded(&graph->entities)) return 0;
    TRY(array_reserve(&reading->both[worker], 2 * block->rows * sizeof(struct span), err));
    struct span *both = reading->both[worker].data;
    const struct span *heads = block_values(block, HEAD);
    const struct span *tails = block_values(block, TAIL);
    for (size_t i = 0; i < block->rows; i++) {
        both[2 * i] = heads[i];
        both[2 * i + 1] = tails[i];
    }
    return numbering_prepare(&graph->entities.numbering, worker, both, 2 * block->rows, err);
}

static int number_block(struct dictionary *dictionary, size_t worker, const uint32_t **numbers,
                        struct error *err) {
    dictionary->block.size = 0;
    TRY(numbering_commit(&dictionary->numbering, worker, &dictionary->block, err));
    *numbers = dictionary->block.data;
    return 0;
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct graph *graph = ((struct reading *)context)->graph;
    const uint32_t *heads = block_values(block, HEAD);
    const uint32_t *relations = block_values(block, RELATION);
    const uint32_t *tails = block_values(block, TAIL);
    size_t stride = 1; /* from one row's entity to the next row's */
    size_t count = graph->triples.size / sizeof(struct triple);
    if (count + block->rows > TRIPLES_LIMIT)
        return error_set(err, -E2BIG, "%s: more than 2^32 - 2 triples, the limit", block->path);
    if (!is_coded(&graph->relations)) TRY(number_block(&graph->relations, worker, &relations, err));
    if (!is_coded(&graph->entities)) {
        TRY(number_block(&graph->entities, worker, &heads, err));
        tails = heads + 1;
        stride = 2;
    }
    TRY(array_resize(&graph->triples, (count + block->rows) * sizeof(struct triple), err));
    struct triple *triples = (struct triple *)graph->triples.data + count;
    for (size_t i = 0; i < block->rows; i++)
        triples[i] = (struct triple){
            .entities = {[SIDE_HEAD] = heads[i * stride], [SIDE_TAIL] = tails[i * stride]},
            .relation = relations[i]};
    return 0;
}

/* The later splits end here too, until any rows of theirs are read. */
static int end_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct graph *graph = ((struct reading *)context)->graph;
    for (enum split later = split; later < SPLIT_COUNT; later++)
        graph->ends[later] = (uint32_t)(graph->triples.size / sizeof(struct triple));
    return 0;
}

static int read_splits(struct graph *graph, const struct index_job *job, struct error *err) {
    static const char *const head_names[] = {"head",    "head_id", "head_label",
                                             "subject", "source",  NULL};
    static const char *const relation_names[] = {"relation", "relation_id", "relation_label",
                                                 "predicate", NULL};
    static const char *const tail_names[] = {"tail",   "tail_id", "tail_label",
                                             "object", "target",  NULL};
    const struct triples_settings *settings = job->settings;
    const struct source_column columns[COLUMNS] = {
        column_of(&graph->entities, "head", settings->head, head_names),
        column_of(&graph->relations, "relation", settings->relation, relation_names),
        column_of(&graph->entities, "tail", settings->tail, tail_names)};
    struct source_request request = kind_request(job, columns, COLUMNS, "[head, relation, tail]");
    struct source_usual_columns usual = {.names = json_pack("[sss]", "head", "relation", "tail")};
    request.usual = settings->head || settings->relation || settings->tail ? NULL : &usual;
    request.defaults = name_text_defaults;
    struct reading reading = {.graph = graph};
    struct split_sink sink = {
        .context = &reading, .prepare = prepare, .commit = commit, .end = end_split};
    if (!usual.names) return error_memory(err);
    int rc = kind_read_splits(job, &request, &sink, &graph->totals, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) array_free(&reading.both[i]);
    json_decref(usual.names);
    return rc;
}

/* Ids without a map are their own names. */
static int name_ids(const struct graph *graph, struct dictionary *dictionary, uint32_t highest,
                    const char *path, struct error *err) {
    if (highest > SPARE_IDS + SPARE_IDS_EACH * (uint64_t)graph_size(graph))
        return error_set(err, -E2BIG,
                         "%s: %s ids reach %" PRIu32 " in only %" PRIu32 " triples, so most would "
                         "be unused; remove triples_as to number them afresh, or give %s",
                         path, dictionary->noun, highest, graph_size(graph), dictionary->map_key);
    for (uint32_t id = (uint32_t)dictionary->numbering.ids.count; id <= highest; id++) {
        uint32_t number;
        struct cell_spelling room;
        struct span name = cell_text(&(struct cell){CELL_INT, .whole = id}, &room);
        TRY(strtab_intern_one(&dictionary->numbering.ids, name, &number, err));
    }
    return 0;
}

static int name_unmapped(struct graph *graph, enum split split, const char *path,
                         struct error *err) {
    const struct triple *triples = graph->triples.data;
    uint32_t entity = 0; /* the highest ids in the split */
    uint32_t relation = 0;
    for (size_t i = graph_start(graph, split); i < graph->ends[split]; i++) {
        entity = MAX(entity, MAX(triples[i].entities[0], triples[i].entities[1]));
        relation = MAX(relation, triples[i].relation);
    }
    if (!graph->entities.mapped) TRY(name_ids(graph, &graph->entities, entity, path, err));
    return graph->relations.mapped ? 0 : name_ids(graph, &graph->relations, relation, path, err);
}

/* The JSON form may be empty or have an empty name, but no triple could use such a map. */
static int read_map(struct dictionary *dictionary, const struct index_job *job, const json_t *paths,
                    struct error *err) {
    struct strtab *names = &dictionary->numbering.ids;
    struct saved_numbering saved = {
        .key = dictionary->map_key, .paths = paths, .usually_text = true};
    TRY(saved_numbering_read(names, job, &saved, err));

    const char *path = kind_files_of(job, paths)->items[0].path;
    if (!names->count)
        return error_set(err, -ENODATA, "%s: the %s has no entries; check the file", path,
                         dictionary->map_key);
    uint32_t unnamed = strtab_find_one(names, span_of(""));
    if (unnamed != STRTAB_ABSENT)
        return error_set(err, -EINVAL, "%s: id %" PRIu32 " has no name; fill it in", path, unnamed);
    return 0;
}

static int start_dictionary(struct dictionary *dictionary, const struct index_job *job,
                            const char *noun, const char *map_key, const json_t *map,
                            struct error *err) {
    dictionary->noun = noun;
    dictionary->map_key = map_key;
    dictionary->mapped = map;
    dictionary->as_ids =
        ((const struct triples_settings *)job->settings)->triples_as == TRIPLES_AS_IDS;
    return map ? read_map(dictionary, job, map, err) : 0;
}

int graph_read(struct graph *graph, const struct index_job *job, struct error *err) {
    const struct triples_settings *settings = job->settings;
    TRY(start_dictionary(&graph->entities, job, "entity", "entity_map", settings->entity_map, err));
    TRY(start_dictionary(&graph->relations, job, "relation", "relation_map", settings->relation_map,
                         err));
    TRY(read_splits(graph, job, err));
    if (!graph->ends[SPLIT_TRAIN]) return kind_explain_no_rows(job, graph->totals.bad_rows, err);
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (settings->triples_as == TRIPLES_AS_IDS && job->files[split].count)
            TRY(name_unmapped(graph, split, job->files[split].items[0].path, err));
    return 0;
}

void graph_free_names(struct graph *graph) {
    numbering_free(&graph->entities.numbering);
    numbering_free(&graph->relations.numbering);
}

void graph_free(struct graph *graph) {
    graph_free_names(graph);
    array_free(&graph->entities.block);
    array_free(&graph->relations.block);
    array_free(&graph->triples);
}
