/* index: from a triples dataset's files to its arrays and its info. */
#include <stdlib.h>

#include "base/sort.h"
#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "kinds/common/overlap.h"
#include "kinds/triples/answers.h"

/* In a smaller graph, a triple that shares nothing with the others is no surprise. */
enum { MANY_TRIPLES = 20 };

struct index {
    const struct index_job *job;
    struct graph graph;
    struct triples_shape shape;
    struct duplicate_counts duplicates;
    bool *trained;          /* for each entity: whether a training triple has it */
    json_t *unseen_triples; /* by split: the triples with an entity that is not trained */
};

static bool shares_a_name(const struct triple *a, const struct triple *b) {
    bool shares = a->relation == b->relation;
    for (size_t side = 0; side < SIDE_COUNT; side++)
        shares |= a->entities[side] == b->entities[0] || a->entities[side] == b->entities[1];
    return shares;
}

/* A header with names that we do not know is read as a triple. It gives itself away by sharing no
 * name with any other triple, but for its copies in the other splits' files. */
static void warn_of_header(const struct index *index, enum split split) {
    const struct graph *graph = &index->graph;
    const struct triple *triples = graph->triples.data;
    const struct triple *first = triples + graph_start(graph, split);
    if (index->job->source->header != HEADER_AUTO || graph_size(graph) < MANY_TRIPLES ||
        first == triples + graph->ends[split])
        return;
    for (size_t i = 0; i < graph_size(graph); i++)
        if (shares_a_name(first, &triples[i]) && memcmp(first, &triples[i], sizeof *first) != 0)
            return;
    const struct strtab *entities = &graph->entities.numbering.ids;
    report_note(index->job->report, LOG_WARNING,
                "%s: no other triple has a name of the first, ('%s', '%s', '%s'); if that is a "
                "header, set header: true, and if not, header: false",
                index->job->files[split].items[0].path,
                excerpt(strtab_get(entities, first->entities[SIDE_HEAD])).text,
                excerpt(strtab_get(&graph->relations.numbering.ids, first->relation)).text,
                excerpt(strtab_get(entities, first->entities[SIDE_TAIL])).text);
}

static void warn_of_quotes(const struct index *index) {
    const struct strtab *names = &index->graph.relations.numbering.ids;
    if (index->job->source->escape != OPTION_UNSET) return;
    for (size_t i = 0; i < names->count; i++) {
        struct span name = strtab_get(names, i);
        if (name.data[0] != '"' || name.data[name.size - 1] != '"') return;
    }
    report_note(index->job->report, LOG_WARNING,
                "every relation is in quotes, which in a tab-separated file are part of the name; "
                "set escape: quote to remove them");
}

static int write_names(struct index *index, struct error *err) {
    const struct strtab *entities = &index->graph.entities.numbering.ids;
    const struct strtab *relations = &index->graph.relations.numbering.ids;
    index->shape.entities = (uint32_t)entities->count;
    index->shape.relations = (uint32_t)relations->count;
    if (relations->count > entities->count / 2 && graph_size(&index->graph) >= MANY_TRIPLES)
        report_note(index->job->report, LOG_WARNING,
                    "there are %zu relations for only %zu entities; check the order in 'columns' "
                    "(OpenKE's is [head, tail, relation])",
                    relations->count, entities->count);
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) warn_of_header(index, split);
    warn_of_quotes(index);
    TRY(lookup_write(index->job, "entity",
                     (struct lookup_entries){entities, .count = entities->count}, err));
    return lookup_write(index->job, "relation",
                        (struct lookup_entries){relations, .count = relations->count}, err);
}

static int write_split(struct index *index, enum split split, struct error *err) {
    const struct index_job *job = index->job;
    uint32_t start = graph_start(&index->graph, split);
    uint32_t count = index->graph.ends[split] - start;
    const struct triple *triples = (const struct triple *)index->graph.triples.data + start;
    const char *name = split_names[split];
    TRY(kind_add_split(job, split, count, err));
    if (!count) return 0;
    TRY(store_writer_add(job->writer, name, "triples", STORE_CANONICAL, triples,
                         count * sizeof *triples, err));
    struct groups groups;
    int rc =
        sort_groups(&groups, &triples->relation, TRIPLE_WORDS, count, index->shape.relations, err);
    if (!rc)
        rc = store_writer_add(job->writer, name, "by_relation", STORE_DERIVED, groups.places,
                              count * sizeof *groups.places, err);
    groups_free(&groups);
    return rc;
}

/* Returns the number of entities that are in no training triple. */
static uint32_t find_trained(struct index *index) {
    const struct triple *triples = index->graph.triples.data;
    uint32_t unseen = 0;
    for (size_t i = 0; i < index->graph.ends[SPLIT_TRAIN]; i++) {
        index->trained[triples[i].entities[SIDE_HEAD]] = true;
        index->trained[triples[i].entities[SIDE_TAIL]] = true;
    }
    for (uint32_t entity = 0; entity < index->shape.entities; entity++) {
        unseen += !index->trained[entity];
        /* A map does not depend on the other splits, so training may draw all that it lists. */
        if (index->trained[entity] || index->graph.entities.mapped)
            index->shape.train_entities = entity + 1;
    }
    return unseen;
}

static int count_unseen(struct index *index, enum split split, struct error *err) {
    const struct triple *triples = index->graph.triples.data;
    json_int_t count = 0;
    for (size_t i = graph_start(&index->graph, split); i < index->graph.ends[split]; i++)
        count += !index->trained[triples[i].entities[0]] || !index->trained[triples[i].entities[1]];
    return json_object_set_new(index->unseen_triples, split_names[split], json_integer(count)) < 0
               ? error_memory(err)
               : 0;
}

static int describe(const struct index *index, uint32_t unseen, struct error *err) {
    overlap_warn(index->job, index->duplicates.overlap);
    return kind_add_info(index->job,
                         json_pack("{sIsIsIsOsIsIsI}", "num_entities",
                                   (json_int_t)index->shape.entities, "num_relations",
                                   (json_int_t)index->shape.relations, "unseen_entities",
                                   (json_int_t)unseen, "unseen_triples", index->unseen_triples,
                                   "repeats", (json_int_t)index->duplicates.repeats, "bad_rows",
                                   (json_int_t)index->graph.totals.bad_rows, "overlap",
                                   (json_int_t)index->duplicates.overlap),
                         err);
}

/* The names are released before the sorting, whose peak is 44 bytes a triple. */
static int build(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    TRY(graph_read(&index->graph, job, err));
    TRY(write_names(index, err));
    graph_free_names(&index->graph);

    report_progress(job->report, "listing the answers of each query", -1);
    TRY(answers_write(&index->graph, index->shape.entities, job, &index->duplicates, err));

    report_progress(job->report, "writing the index", -1);
    index->trained = array_zeroed(index->shape.entities, sizeof *index->trained);
    index->unseen_triples = json_object();
    if (!index->trained || !index->unseen_triples) return error_memory(err);
    uint32_t unseen = find_trained(index);
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (!job->files[split].count) continue;
        TRY(write_split(index, split, err));
        if (split != SPLIT_TRAIN) TRY(count_unseen(index, split, err));
    }
    TRY(store_writer_add(job->writer, "triples", "shape", STORE_CANONICAL, &index->shape,
                         sizeof index->shape, err));
    return describe(index, unseen, err);
}

int triples_index(const struct index_job *job, struct error *err) {
    struct index index = {.job = job};
    int rc = build(&index, err);
    graph_free(&index.graph);
    free(index.trained);
    json_decref(index.unseen_triples);
    return rc;
}
