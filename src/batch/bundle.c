#include "batch/bundle.h"

#include <assert.h>

#include "wire/message.h"

/* The samples that a rank takes its rows from. */
struct range {
    uint64_t first;
    uint64_t size;
};

/* If the samples do not divide evenly into partitions, the lowest ranks get one more. */
static struct range range_of(const struct plan *plan) {
    uint64_t samples = plan->samples;
    if (!plan->partitioned) return (struct range){.first = 0, .size = samples};
    uint64_t rank = (uint64_t)plan->options.rank;
    uint64_t each = samples / (uint64_t)plan->options.world_size;
    uint64_t left_over = samples % (uint64_t)plan->options.world_size;
    return (struct range){.first = rank * each + MIN(rank, left_over),
                          .size = each + (rank < left_over)};
}

/* This rank's rows in the step that starts at a position, with no shuffle set. */
static struct order order_at(const struct plan *plan, uint64_t position) {
    struct range range = range_of(plan);
    uint64_t batch_size = plan->layout.rows;
    /* With partitions, every rank has come equally far in its own. */
    uint64_t first = plan->partitioned ? position / (uint64_t)plan->options.world_size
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
    size_t count = plan->attribute.count;
    if (count <= 1) return 0;
    uint64_t step = position_of(bundle, plan, batch) / plan->global_batch;
    return (bundle->start.epoch + step) % count;
}

/* The scratch holds the working memory of one batch, and then the extents of each batch. A mixture
 * has no extents, and counts the rows of each part there. */
size_t bundle_scratch_size(const struct plan *plan, uint64_t count) {
    size_t numbers = plan->mixture ? plan->part_count : count * plan->layout.group_count;
    return align_up(fill_scratch_size(plan) + numbers * sizeof(uint64_t), WIRE_ALIGNMENT);
}

static atomic_uint_fast64_t *part_rows_of(const struct bundle *bundle, const struct plan *plan) {
    assert(plan->mixture && plan->layout.group_count == 0);
    return (atomic_uint_fast64_t *)((char *)bundle->scratch + fill_scratch_size(plan));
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
    plan_shuffle(plan, epoch, range_of(plan).size, &bundle->shuffle);
    bundle->request =
        (struct batch_request){.draw_key = plan_draw_key(plan, epoch), .epoch = epoch};
    if (!plan->mixture || !bundle->scratch) return;
    bundle->request.part_rows = part_rows_of(bundle, plan);
    for (size_t i = 0; i < plan->part_count; i++) atomic_init(&bundle->request.part_rows[i], 0);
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
    uint64_t samples_left = plan->samples - position_of(bundle, plan, batch);
    return json_integer((json_int_t)MIN(plan->global_batch, samples_left));
}

static json_t *kind_value(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    return json_string(plan->attribute.values[attribute_of(bundle, plan, batch)]);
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
    const char *kind_name = plan->attribute.name;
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
    return last * plan->layout.rows + order_at(plan, position_of(bundle, plan, last)).rows;
}

uint64_t bundle_part_rows(const struct bundle *bundle, const struct plan *plan, size_t part) {
    if (!plan->mixture) return bundle_rows(bundle, plan);
    return atomic_load_explicit(&part_rows_of(bundle, plan)[part], memory_order_relaxed);
}
