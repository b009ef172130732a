#include "kinds/triples/answers.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"
#include "kinds/common/pairset_file.h"

/* What a query's count starts from, in a weight. */
enum { COUNT_BASE = 3 };

#define REPEATED UINT32_MAX /* in place of a relation */

struct build {
    struct graph *graph;
    uint32_t entity_count;
    const struct index_job *job;
    enum side side;         /* that is open */
    struct groups by_given; /* by the entity on the other side, then by keys, then by place */
    uint64_t *keys;         /* beside its places: the relation, and below it the answer */
    uint32_t *queries;      /* for each triple */
    uint32_t *counts;       /* for each triple: its queries' training answers, on both sides */
    struct array offsets, members;
    struct array rooms[THREAD_LIMIT];
};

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
        size_t first = starts[entity], count = starts[entity + 1] - first;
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
static void mark_repeats(const struct build *build, struct answers_tally *tally) {
    const struct graph *graph = build->graph;
    const uint32_t *starts = build->by_given.starts, *places = build->by_given.places;
    for (size_t entity = 0; entity < build->entity_count; entity++) {
        for (size_t first = starts[entity], at = first + 1; at < starts[entity + 1]; at++) {
            if (build->keys[at] != build->keys[first]) {
                first = at;
            } else if (graph_split_of(graph, places[at]) == graph_split_of(graph, places[at - 1])) {
                ((struct triple *)graph->triples.data)[places[at]].relation = REPEATED;
                tally->repeats++;
            } else {
                tally->overlap += places[first] < graph->ends[SPLIT_TRAIN];
            }
        }
    }
}

static void drop_repeats(struct graph *graph) {
    struct triple *triples = graph->triples.data;
    uint32_t kept = 0;
    for (size_t split = 0, at = 0; split < SPLIT_COUNT; split++) {
        for (; at < graph->ends[split]; at++)
            if (triples[at].relation != REPEATED) triples[kept++] = triples[at];
        graph->ends[split] = kept;
    }
}

/* Adds the query whose triples are sorted at [first, end), if a split that uses the set has it. */
static void add_query(struct build *build, bool training, size_t first, size_t end,
                      uint32_t *rows) {
    const uint32_t *places = build->by_given.places;
    uint32_t train_end = build->graph->ends[SPLIT_TRAIN], trained = 0;
    for (size_t at = first; at < end; at++) trained += places[at] < train_end;
    if (training ? !trained : trained == end - first) return;
    uint64_t *offsets = build->offsets.data, size = offsets[*rows];
    uint32_t *members = build->members.data;
    for (size_t at = first; at < end; at++) {
        uint32_t answer = (uint32_t)build->keys[at];
        bool uses_set = (places[at] < train_end) == training;
        if (uses_set) {
            build->queries[places[at]] = *rows;
            build->counts[places[at]] += trained;
        }
        if ((uses_set || !training) && (size == offsets[*rows] || members[size - 1] != answer))
            members[size++] = answer;
    }
    offsets[++*rows] = size;
}

static int write_set(struct build *build, bool training, struct error *err) {
    const uint32_t *starts = build->by_given.starts;
    struct pairset set = {.offsets = build->offsets.data, .members = build->members.data};
    *(uint64_t *)build->offsets.data = 0;
    for (size_t entity = 0; entity < build->entity_count; entity++) {
        for (size_t first = starts[entity], end; first < starts[entity + 1]; first = end) {
            uint64_t relation = build->keys[first] >> 32;
            for (end = first + 1; end < starts[entity + 1] && build->keys[end] >> 32 == relation;)
                end++;
            add_query(build, training, first, end, &set.rows);
        }
    }
    return pairset_file_write(build->job, triples_set_name(training, build->side), &set, err);
}

static int write_side(struct build *build, struct error *err) {
    size_t count = graph_size(build->graph);
    TRY(write_set(build, true, err));
    if (count > build->graph->ends[SPLIT_TRAIN]) TRY(write_set(build, false, err));
    return store_writer_add(build->job->writer, side_names[build->side], "queries", STORE_DERIVED,
                            build->queries, count * sizeof *build->queries, err);
}

/* IEEE 754 fixes the result of a square root, so every machine gives these bytes. */
static int write_weights(const struct build *build, struct error *err) {
    size_t count = graph_size(build->graph);
    float *weights = build->members.data;
    for (size_t i = 0; i < count; i++)
        weights[i] = (float)(1 / sqrt(2.0 * COUNT_BASE + build->counts[i]));
    return store_writer_add(build->job->writer, "triples", "weights", STORE_DERIVED, weights,
                            count * sizeof *weights, err);
}

static int run(struct build *build, struct answers_tally *tally, struct error *err) {
    size_t count = graph_size(build->graph);
    build->keys = array_zeroed(count, sizeof *build->keys);
    build->queries = array_zeroed(count, sizeof *build->queries);
    build->counts = array_zeroed(count, sizeof *build->counts);
    if (!build->keys || !build->queries || !build->counts) return error_memory(err);
    TRY(array_reserve(&build->offsets, (count + 1) * sizeof(uint64_t), err));
    TRY(array_reserve(&build->members, count * sizeof(uint32_t), err));

    build->side = SIDE_TAIL;
    TRY(sort_by_query(build, err));
    mark_repeats(build, tally);
    if (tally->repeats) {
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
                  struct answers_tally *tally, struct error *err) {
    struct build build = {graph, entity_count, .job = job};
    int rc = run(&build, tally, err);
    groups_free(&build.by_given);
    free(build.keys);
    free(build.queries);
    free(build.counts);
    array_free(&build.offsets);
    array_free(&build.members);
    return rc;
}
