#include "kinds/triples/answers.h"

#include <stdlib.h>

#include "base/sort.h"
#include "kinds/common/pairset_file.h"

#define REPEATED UINT32_MAX /* in place of a relation */

struct build {
    struct graph *graph;
    uint32_t entity_count;
    const struct index_job *job;
    enum side side; /* that is open in the queries being built */

    /* The positions of the triples, sorted by their entity on the other side, then by their keys,
     * and then in file order. So the triples of one query are neighbours. */
    struct groups by_given;
    uint64_t *keys; /* for each of those: the relation in the high half, the answer in the low */

    uint32_t *queries; /* for each triple: its row in the pair set that its split uses */
    uint32_t *counts;  /* for each triple: its queries' training answers, on both sides */
    struct array offsets, members;    /* of the pair set being built */
    struct array rooms[THREAD_LIMIT]; /* for each worker's sorting */
};

static uint32_t relation_at(const struct build *build, size_t at) {
    return (uint32_t)(build->keys[at] >> 32);
}

static uint32_t answer_at(const struct build *build, size_t at) {
    return (uint32_t)build->keys[at];
}

static int sort_entities(void *context, size_t worker, size_t begin, size_t end,
                         struct error *err) {
    struct build *build = context;
    const struct triple *triples = build->graph->triples.data;
    const uint32_t *starts = build->by_given.starts;
    uint32_t *places = build->by_given.places;
    /* In a loop of their own, the random reads overlap. */
    for (size_t at = starts[begin]; at < starts[end]; at++) {
        const struct triple *triple = &triples[places[at]];
        build->keys[at] = (uint64_t)triple->relation << 32 | triple->entities[build->side];
    }
    for (size_t entity = begin; entity < end; entity++) {
        size_t first = starts[entity];
        size_t count = starts[entity + 1] - first;
        if (count < 2) continue;
        struct keyed *records = sort_room(&build->rooms[worker], count, err);
        if (!records) return -ENOMEM;
        for (size_t i = 0; i < count; i++)
            records[i] = (struct keyed){build->keys[first + i], places[first + i]};
        sort_keyed(records, count);
        for (size_t i = 0; i < count; i++) {
            build->keys[first + i] = records[i].key;
            places[first + i] = (uint32_t)records[i].value;
        }
    }
    return 0;
}

static int sort_by_query(struct build *build, struct error *err) {
    const struct triple *triples = build->graph->triples.data;
    groups_free(&build->by_given);
    TRY(sort_groups(&build->by_given, &triples->entities[!build->side], TRIPLE_WORDS,
                    graph_size(build->graph), build->entity_count, err));
    int rc = parallel_for(build->job->threads, build->entity_count, 256, sort_entities, build, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) array_free(&build->rooms[i]);
    return rc;
}

/* Equal triples are neighbours, in file order. */
static void mark_repeats(const struct build *build, struct duplicate_counts *duplicates) {
    const struct graph *graph = build->graph;
    const uint32_t *starts = build->by_given.starts;
    const uint32_t *places = build->by_given.places;
    for (size_t entity = 0; entity < build->entity_count; entity++) {
        size_t first = starts[entity]; /* of the equal triples in hand */
        for (size_t at = first + 1; at < starts[entity + 1]; at++) {
            if (build->keys[at] != build->keys[first]) {
                first = at;
            } else if (graph_split_of(graph, places[at]) == graph_split_of(graph, places[at - 1])) {
                ((struct triple *)graph->triples.data)[places[at]].relation = REPEATED;
                duplicates->repeats++;
            } else {
                duplicates->overlap += places[first] < graph->ends[SPLIT_TRAIN];
            }
        }
    }
}

static void drop_repeats(struct graph *graph) {
    struct triple *triples = graph->triples.data;
    uint32_t kept = 0;
    size_t at = 0;
    for (size_t split = 0; split < SPLIT_COUNT; split++) {
        for (; at < graph->ends[split]; at++)
            if (triples[at].relation != REPEATED) triples[kept++] = triples[at];
        graph->ends[split] = kept;
    }
}

/* Adds a row to the set for the query whose triples are sorted at [first, end). The training set
 * has the queries of train, with their answers in train. The other has the queries of valid and
 * test, with all their answers. */
static void add_query(struct build *build, bool training, size_t first, size_t end,
                      struct pairset *set) {
    const uint32_t *places = build->by_given.places;
    uint32_t train_end = build->graph->ends[SPLIT_TRAIN];
    uint32_t in_train = 0;
    for (size_t at = first; at < end; at++) in_train += places[at] < train_end;
    bool needed = training ? in_train > 0 : in_train < end - first;
    if (!needed) return;

    uint64_t *offsets = build->offsets.data;
    uint32_t *members = build->members.data;
    uint32_t row = set->rows++;
    uint64_t size = offsets[row];
    for (size_t at = first; at < end; at++) {
        bool uses_set = (places[at] < train_end) == training;
        if (uses_set) {
            build->queries[places[at]] = row;
            build->counts[places[at]] += in_train;
        }
        if (training && !uses_set) continue;
        uint32_t answer = answer_at(build, at);
        bool listed = size > offsets[row] && members[size - 1] == answer;
        if (!listed) members[size++] = answer;
    }
    offsets[row + 1] = size;
}

static int write_set(struct build *build, bool training, struct error *err) {
    const uint32_t *starts = build->by_given.starts;
    uint64_t *offsets = build->offsets.data;
    offsets[0] = 0;
    struct pairset set = {.offsets = offsets, .members = build->members.data};
    for (size_t entity = 0; entity < build->entity_count; entity++) {
        size_t first = starts[entity];
        while (first < starts[entity + 1]) {
            size_t end = first + 1;
            while (end < starts[entity + 1] && relation_at(build, end) == relation_at(build, first))
                end++;
            add_query(build, training, first, end, &set);
            first = end;
        }
    }
    return pairset_file_write(build->job, triples_set_name(training, build->side), &set,
                              STORE_DERIVED, err);
}

static int write_side(struct build *build, struct error *err) {
    size_t count = graph_size(build->graph);
    TRY(write_set(build, true, err));
    if (count > build->graph->ends[SPLIT_TRAIN]) TRY(write_set(build, false, err));
    return store_writer_add(build->job->writer, side_names[build->side], "queries", STORE_DERIVED,
                            build->queries, count * sizeof *build->queries, err);
}

static int write_weights(const struct build *build, struct error *err) {
    size_t count = graph_size(build->graph);
    float *weights = build->members.data; /* the sets are written, so their memory is free */
    for (size_t i = 0; i < count; i++) weights[i] = triples_weight(build->counts[i]);
    return store_writer_add(build->job->writer, "triples", "weights", STORE_DERIVED, weights,
                            count * sizeof *weights, err);
}

static int run(struct build *build, struct duplicate_counts *duplicates, struct error *err) {
    size_t count = graph_size(build->graph);
    build->keys = array_zeroed(count, sizeof *build->keys);
    build->queries = array_zeroed(count, sizeof *build->queries);
    build->counts = array_zeroed(count, sizeof *build->counts);
    if (!build->keys || !build->queries || !build->counts) return error_memory(err);
    TRY(array_reserve(&build->offsets, (count + 1) * sizeof(uint64_t), err));
    TRY(array_reserve(&build->members, count * sizeof(uint32_t), err));

    build->side = SIDE_TAIL;
    TRY(sort_by_query(build, err));
    mark_repeats(build, duplicates);
    if (duplicates->repeats) {
        drop_repeats(build->graph);
        TRY(sort_by_query(build, err));
    }
    TRY(write_side(build, err));
    build->side = SIDE_HEAD;
    TRY(sort_by_query(build, err));
    TRY(write_side(build, err));
    return write_weights(build, err);
}

int answers_write(struct graph *graph, uint32_t entity_count, const struct index_job *job,
                  struct duplicate_counts *duplicates, struct error *err) {
    struct build build = {.graph = graph, .entity_count = entity_count, .job = job};
    int rc = run(&build, duplicates, err);
    groups_free(&build.by_given);
    free(build.keys);
    free(build.queries);
    free(build.counts);
    array_free(&build.offsets);
    array_free(&build.members);
    return rc;
}
