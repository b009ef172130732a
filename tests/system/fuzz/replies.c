/* What the C client makes of a bundle. Two bytes give the size of the payload, and the rest is its
 * header with the stream's "columns" in it. */
#include "client/batch.h"
#include "fuzz.h"

static void use(const feeder_batch_t *batch) {
    const struct feeder_column *column;
    const char *name;
    for (size_t i = 0; (column = feeder_batch_column_at(batch, i)); i++) {
        FUZZ_CHECK(feeder_batch_column(batch, column->name) && (uintptr_t)column->data % 64 == 0);
        memset(column->data, 1, column->size);
    }
    for (size_t i = 0; (name = feeder_batch_attribute_name(batch, i)); i++)
        feeder_batch_attribute(batch, name, &(struct feeder_attribute){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct reply reply;
    struct error err;
    if (size < 2 ||
        wire_decode((struct span){(const char *)data + 2, size - 2}, &reply.header, &err) < 0)
        return 0;
    FUZZ_CHECK(zmq_msg_init_size(&reply.payload, data[0] | (size_t)data[1] << 8) == 0);
    delivery_t *delivery;
    fuzz_check_result(
        delivery_new(&delivery, json_object_get(reply.header, "columns"), &reply, &err), &err);
    reply_free(&reply);
    for (feeder_batch_t *batch; (batch = delivery_next(delivery)); feeder_batch_release(&batch))
        use(batch);
    delivery_release(&delivery);
    return 0;
}
