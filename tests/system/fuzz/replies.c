/* Fuzzes the C client's reading of a bundle. The first two bytes of an input are the size of the
 * payload, little-endian. The rest is the bundle's header, with the stream's "columns" added. */
#include "client/batch.h"
#include "client/reply.h"
#include "fuzz.h"

enum { SIZE_BYTES = 2 };

/* Touches all that the batch offers, so that the sanitizers see any pointer that is wrong. */
static void use_batch(const feeder_batch_t *batch) {
    for (size_t i = 0; feeder_batch_column_at(batch, i); i++) {
        const struct feeder_column *column = feeder_batch_column_at(batch, i);
        FUZZ_CHECK(feeder_batch_column(batch, column->name));
        FUZZ_CHECK((uintptr_t)column->data % WIRE_ALIGNMENT == 0);
        memset(column->data, 1, column->size);
    }
    for (size_t i = 0; feeder_batch_attribute_name(batch, i); i++) {
        struct feeder_attribute attribute;
        feeder_batch_attribute(batch, feeder_batch_attribute_name(batch, i), &attribute);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < SIZE_BYTES) return 0;
    size_t payload_size = data[0] | (size_t)data[1] << 8;
    struct span header = {.data = (const char *)data + SIZE_BYTES, .size = size - SIZE_BYTES};
    struct reply reply;
    struct error err;
    if (wire_decode(header, &reply.header, &err) < 0) return 0;
    FUZZ_CHECK(zmq_msg_init_size(&reply.payload, payload_size) == 0);

    json_t *columns = json_object_get(reply.header, "columns");
    received_bundle_t *bundle;
    fuzz_check_result(reply_check(&reply, "data", &err), &err);
    fuzz_check_result(received_bundle_check_columns(columns, &err), &err);
    struct span payload = {zmq_msg_data(&reply.payload), payload_size};
    fuzz_check_result(received_bundle_new(&bundle, columns, reply.header, payload, &err), &err);
    reply_free(&reply);

    feeder_batch_t *batch;
    while ((batch = received_bundle_take(bundle))) {
        use_batch(batch);
        feeder_batch_release(&batch);
    }
    received_bundle_release(&bundle);
    return 0;
}
