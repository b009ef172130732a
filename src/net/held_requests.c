#include "net/held_requests.h"

enum { HELD_LIMIT = 256 };

struct held_request {
    struct address from;
    json_t *request;
};

int held_requests_add(struct held_requests *held, const struct address *from, json_t *request,
                      struct error *err) {
    if (held->list.size / sizeof(struct held_request) >= HELD_LIMIT)
        return error_set(err, -EAGAIN, "the daemon is looking up the name of %s",
                         from->client.text);
    struct held_request entry = {.from = *from, .request = request};
    TRY(array_append(&held->list, &entry, sizeof entry, err));
    json_incref(request);
    return 0;
}

void held_requests_release(struct held_requests *held,
                           void (*take)(void *context, struct address *from, json_t *request),
                           void *context) {
    struct array list = held->list;
    held->list = (struct array){0};
    struct held_request *entries = list.data;
    for (size_t i = 0; i < list.size / sizeof *entries; i++) {
        if (take) take(context, &entries[i].from, entries[i].request);
        json_decref(entries[i].request);
    }
    array_free(&list);
}
