#include "batch/bundle.h"

#include <assert.h>

#include "sample/draw.h"
#include "wire/message.h"

/* What a draw key is for. Saved states depend on these numbers. */
enum purpose { PURPOSE_ORDER = 1, PURPOSE_DRAWS = 2 };

/* The samples that a rank takes its rows from. */
struct range {
    uint64_t first;
    uint64_t size;
};

static uint64_t derive_key(enum purpose purpose, int64_t seed, enum split split, uint64_t epoch) {
    uint64_t key = draw_key(purpose, (uint64_t)seed);
    key = draw_key(key, split);
    return draw_key(key, epoch);
}

/* Training draws afresh in each epoch. The other splits always draw the same, so that their scores
 * can be compared. */
static uint64_t key_for_draws(const struct plan *plan, uint64_t epoch) {
    enum split split = plan->kind_plan.split;
    if (split == SPLIT_TRAIN) return derive_key(PURPOSE_DRAWS, plan->options.seed, split, epoch);
    return derive_key(PURPOSE_DRAWS, plan->options.eval_seed, split, 0);
}

static uint64_t key_for_order(const struct plan *plan, uint64_t epoch) {
    uint64_t key = derive_key(PURPOSE_ORDER, plan->options.seed, plan->kind_plan.split, epoch);
    return plan->kind_plan.partitioned ? draw_key(key, (uint64_t)plan->options.rank) : key;
}

/* If the samples do not divide evenly into partitions, the lowest ranks get one more. */
static struct range range_of(const struct plan *plan) {
    uint64_t samples = plan->kind_plan.samples;
    if (!plan->kind_plan.partitioned) return (struct range){.first = 0, .size = samples};
    uint64_t rank = (uint64_t)plan->options.rank;
    uint64_t each = samples / (uint64_t)plan->options.world_size;
    uint64_t left_over = samples % (uint64_t)plan->options.world_size;
    return (struct range){.first = rank * each + MIN(rank, left_over),
                          .size = each + (rank < left_over)};
}

/* This rank's rows in the step that starts at a position, with no shuffle set. */
static struct order order_at(const struct plan *plan, uint64_t position) {
    struct range range = range_of(plan);
    uint64_t batch_size = plan->kind_plan.batch_size;
    /* With partitions, every rank has come equally far in its own. */
    uint64_t first = plan->kind_plan.partitioned
                         ? position / (uint64_t)plan->options.world_size
                         : position + (uint64_t)plan->options.rank * batch_size;
    first = MIN(first, range.size);
    return (struct order){
        .base = range.first, .first = first, .rows = MIN(batch_size, range.size - first)};
}

static uint64_t position_of(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    return bundle->start.position + batch * plan->global_batch;
}

/* The index of a batch's value in the plan's attribute. */
static size_t attribute_of(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    size_t count = plan->kind_plan.attribute.count;
    if (count <= 1) return 0;
    uint64_t step = position_of(bundle, plan, batch) / plan->global_batch;
    return (bundle->start.epoch + step) % count;
}

/* The scratch holds the working memory of one batch, and then the extents of each batch. */
size_t bundle_scratch_size(const struct plan *plan, uint64_t count) {
    size_t extents_size = count * plan->layout.group_count * sizeof(uint64_t);
    return align_up(fill_scratch_size(plan) + extents_size, WIRE_ALIGNMENT);
}

static uint64_t *extents_of(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    uint64_t *all = (uint64_t *)((char *)bundle->scratch + fill_scratch_size(plan));
    return all + batch * plan->layout.group_count;
}

void bundle_begin(struct bundle *bundle, const struct plan *plan) {
    assert(bundle->count > 0 && bundle->count <= plan_steps_left(plan, bundle->start.position));
    uint64_t epoch = bundle->start.epoch;
    bundle->started = 0;
    bundle->size = 0;
    bundle->overflow = 0;
    permutation_init(&bundle->shuffle, key_for_order(plan, epoch), range_of(plan).size);
    bundle->request = (struct batch_request){.draw_key = key_for_draws(plan, epoch)};
}

/* Makes the bundle's request that for its next batch. */
static void request_next(struct bundle *bundle, const struct plan *plan) {
    struct batch_request *request = &bundle->request;
    request->order = order_at(plan, position_of(bundle, plan, bundle->started));
    request->order.shuffle = plan->options.shuffle ? &bundle->shuffle : NULL;
    request->attribute = attribute_of(bundle, plan, bundle->started);
}

size_t bundle_measure_batch(const struct plan *plan, struct cursor cursor) {
    struct bundle bundle = {.start = cursor, .count = 1};
    bundle_begin(&bundle, plan);
    request_next(&bundle, plan);
    return fill_measure(plan, &bundle.request);
}

bool bundle_start_batch(struct bundle *bundle, const struct plan *plan) {
    if (bundle->started == bundle->count) return false;
    request_next(bundle, plan);
    size_t size = fill_start(plan, &bundle->request, bundle->data + bundle->size,
                             bundle->capacity - bundle->size,
                             extents_of(bundle, plan, bundle->started), bundle->scratch);
    if (size == 0) {
        bundle->count = bundle->started;
        bundle->overflow = fill_measure(plan, &bundle->request);
        return false;
    }
    bundle->size += size;
    bundle->started++;
    return true;
}

void bundle_fill_rows(const struct bundle *bundle, const struct plan *plan, uint64_t first,
                      uint64_t end) {
    fill_rows(plan, &bundle->request, first, end, bundle->scratch);
}

void bundle_fill(struct bundle *bundle, const struct plan *plan) {
    bundle_begin(bundle, plan);
    while (bundle_start_batch(bundle, plan))
        bundle_fill_rows(bundle, plan, 0, bundle_batch_rows(bundle));
}

/* One value of a batch's attributes. NULL if out of memory. */
typedef json_t *batch_value_fn(const struct bundle *bundle, const struct plan *plan,
                               uint64_t batch);

static json_t *step_value(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    return json_integer((json_int_t)(position_of(bundle, plan, batch) / plan->global_batch));
}

static json_t *global_valid_value(const struct bundle *bundle, const struct plan *plan,
                                  uint64_t batch) {
    uint64_t samples_left = plan->kind_plan.samples - position_of(bundle, plan, batch);
    return json_integer((json_int_t)MIN(plan->global_batch, samples_left));
}

static json_t *kind_value(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    return json_string(plan->kind_plan.attribute.values[attribute_of(bundle, plan, batch)]);
}

/* Adds the list of each batch's value to attributes. Returns false if out of memory. */
static bool add_attribute(json_t *attributes, const char *name, batch_value_fn *value_of,
                          const struct bundle *bundle, const struct plan *plan) {
    json_t *values = json_array();
    if (json_object_set_new(attributes, name, values) < 0) return false;
    for (uint64_t batch = 0; batch < bundle->count; batch++)
        if (json_array_append_new(values, value_of(bundle, plan, batch)) < 0) return false;
    return true;
}

static json_t *list_attributes(const struct bundle *bundle, const struct plan *plan) {
    const char *kind_name = plan->kind_plan.attribute.name;
    json_t *attributes = json_object();
    if (add_attribute(attributes, "step", step_value, bundle, plan) &&
        add_attribute(attributes, "global_valid", global_valid_value, bundle, plan) &&
        (!kind_name || add_attribute(attributes, kind_name, kind_value, bundle, plan)))
        return attributes;
    json_decref(attributes);
    return NULL;
}

/* The protocol lists an extent for each varying array of each batch. */
static json_t *list_extents(const struct bundle *bundle, const struct plan *plan) {
    const struct batch_layout *layout = &plan->layout;
    json_t *list = json_array();
    for (uint64_t batch = 0; layout->group_count && batch < bundle->count; batch++) {
        const uint64_t *extents = extents_of(bundle, plan, batch);
        for (size_t i = 0; i < layout->array_count; i++) {
            if (!layout->arrays[i].varies) continue;
            json_t *extent = json_integer((json_int_t)extents[layout->arrays[i].group]);
            if (json_array_append_new(list, extent) < 0) {
                json_decref(list);
                return NULL;
            }
        }
    }
    return list;
}

json_t *bundle_header(const struct bundle *bundle, const struct plan *plan) {
    bool ends_epoch = bundle->count == plan_steps_left(plan, bundle->start.position);
    return json_pack("{sIsIsIsbsoso}", "epoch", (json_int_t)bundle->start.epoch, "position",
                     (json_int_t)bundle->start.position, "count", (json_int_t)bundle->count,
                     "ends_epoch", ends_epoch, "extents", list_extents(bundle, plan), "attributes",
                     list_attributes(bundle, plan));
}

/* Only the last batch of an epoch can have padding. */
uint64_t bundle_rows(const struct bundle *bundle, const struct plan *plan) {
    uint64_t last = bundle->count - 1;
    return last * plan->kind_plan.batch_size + order_at(plan, position_of(bundle, plan, last)).rows;
}
