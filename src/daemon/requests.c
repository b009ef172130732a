#include "daemon/requests.h"

#include <string.h>

#include "kinds/common/lookup.h"
#include "monitor/status.h"
#include "stream/admission.h"
#include "wire/message.h"

/* A lookup is sent in pages, so that a large one does not hold up the loop. A page ends when it has
 * reached either limit. */
enum { PAGE_NAMES = 8192, PAGE_BYTES = 256 << 10 };

/* Takes ownership of fields, which is NULL if there was no memory to make them. */
static int reply(const struct service *service, const struct address *to, const char *type,
                 json_t *fields, struct error *err) {
    if (!fields) return error_memory(err);
    router_send(service->streams->router, to, type, fields, NULL);
    return 0;
}

/* The version of a dataset that the request names. */
static int find_version(const struct service *service, const json_t *request,
                        struct version **version, struct error *err) {
    static const char *const text_fields[] = {"dataset", "fingerprint", "infer_fingerprint"};
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        const json_t *value = json_object_get(request, text_fields[i]);
        if (value && !json_is_null(value) && !json_is_string(value))
            return error_set(err, -EINVAL, "%s must be text, not %s", text_fields[i],
                             options_show(value).text);
    }
    return catalog_find(service->catalog, wire_text(request, "dataset"),
                        wire_text(request, "fingerprint"), version, err);
}

static int on_open(const struct service *service, const struct address *from, const json_t *request,
                   struct error *err) {
    struct version *version;
    TRY(find_version(service, request, &version, err));

    const char *infer_fingerprint = wire_text(request, "infer_fingerprint");
    if (*infer_fingerprint &&
        strcmp(infer_fingerprint, wire_text(version->info, "infer_fingerprint")) != 0)
        return error_set(err, -ESTALE,
                         "dataset '%s' has other rows in infer_path than this stream started with; "
                         "give every replica the same files",
                         version->name);

    stream_close_peer(service->streams, &from->peer); /* a new stream replaces the old */
    struct plan plan;
    int rc = plan_init(&plan, version, json_object_get(request, "options"), err);
    if (!rc) rc = admission_check(service->streams, &plan, err);
    if (!rc) rc = stream_open(service->streams, from, &plan, request, err);
    if (rc < 0) plan_free(&plan);
    return rc;
}

/* Compares a rank with those of its job that stream from this daemon, without opening anything. */
static int on_check(const struct service *service, const struct address *from,
                    const json_t *request, struct error *err) {
    struct stream_options options = {0};
    struct option_reading reading = {
        .noun = "option", .given = json_object_get(request, "options"), .partial = true};
    struct option_group group = {.table = stream_option_table, .target = &options};
    int rc = options_read(&reading, &group, 1, err);
    if (!rc)
        rc = admission_check_job(service->streams, &options, wire_text(request, "dataset"),
                                 wire_text(request, "fingerprint"), err);
    json_decref(reading.resolved);
    if (rc < 0) return rc;
    return reply(service, from, "check", json_object(), err);
}

static int on_credit(const struct service *service, const struct address *from,
                     const json_t *request, struct error *err) {
    struct stream *stream = stream_find(service->streams, from);
    if (!stream)
        return error_set(err, -ECONNRESET, "the daemon does not know this stream; open it again");
    meter_trainer_waited(&stream->meter, json_number_value(json_object_get(request, "waited")));
    stream_credit(stream, (uint64_t)MAX(wire_int(request, "credit"), 0),
                  (uint64_t)MAX(wire_int(request, "returned"), 0));
    return 0;
}

static int on_close(const struct service *service, const struct address *from,
                    const json_t *request, struct error *err) {
    (void)request;
    (void)err;
    struct stream *stream = stream_find(service->streams, from);
    if (stream) stream_close(stream);
    return 0;
}

static int on_info(const struct service *service, const struct address *from, const json_t *request,
                   struct error *err) {
    struct version *version;
    TRY(find_version(service, request, &version, err));
    return reply(service, from, "info", json_pack("{sO}", "info", version->info), err);
}

static int find_lookup(const struct version *version, const char *name, struct lookup *lookup,
                       struct error *err) {
    const json_t *names = json_object_get(version->info, "lookups");
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *known = json_string_value(json_array_get(names, i));
        if (strcmp(name, known) == 0) return lookup_open(lookup, version->store, name, err);
        nearest_offer(&nearest, known);
    }
    if (!nearest.best) return error_set(err, -ENOENT, "dataset '%s' has no lookups", version->name);
    return error_set(err, -ENOENT, "dataset '%s' has no lookup '%s'; the nearest is '%s'",
                     version->name, excerpt(span_of(name)).text, nearest.best);
}

/* A JSON array of the names from start on, or NULL if out of memory. */
static json_t *lookup_page(const struct lookup *lookup, size_t start) {
    json_t *names = json_array();
    size_t end = MIN(lookup->count, start + PAGE_NAMES);
    size_t bytes = 0;
    for (size_t id = start; id < end && bytes < PAGE_BYTES; id++) {
        struct span name = lookup_entry(lookup, id);
        bytes += name.size;
        if (json_array_append_new(names, json_stringn_nocheck(name.data, name.size)) < 0) {
            json_decref(names);
            return NULL;
        }
    }
    return names;
}

static int on_lookup(const struct service *service, const struct address *from,
                     const json_t *request, struct error *err) {
    struct version *version;
    struct lookup lookup;
    TRY(find_version(service, request, &version, err));
    TRY(find_lookup(version, wire_text(request, "name"), &lookup, err));
    size_t start = (size_t)wire_int(request, "start");
    if (start > lookup.count)
        return error_set(err, -EINVAL, "start must be from 0 to %zu", lookup.count);

    json_t *names = lookup_page(&lookup, start);
    if (!names) return error_memory(err);
    json_t *fields = json_pack("{s:o, s:I, s:s}", "names", names, "total", (json_int_t)lookup.count,
                               "fingerprint", version->fingerprint);
    return reply(service, from, "lookup", fields, err);
}

static int on_status(const struct service *service, const struct address *from,
                     const json_t *request, struct error *err) {
    (void)request;
    return reply(service, from, "status", json_pack("{so}", "status", status_of(service)), err);
}

static const struct operation {
    const char *name;
    int (*handle)(const struct service *service, const struct address *from, const json_t *request,
                  struct error *err);
} operations[] = {
    {"credit", on_credit}, /* first, as it is by far the most frequent */
    {"open", on_open},     {"close", on_close},   {"info", on_info},
    {"lookup", on_lookup}, {"status", on_status}, {"check", on_check},
};

int requests_handle(void *context, const struct address *from, json_t *request, struct error *err) {
    const struct service *service = context;
    const char *name = wire_text(request, "op");
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (strcmp(name, operations[i].name) == 0)
            return operations[i].handle(service, from, request, err);

    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < COUNT_OF(operations); i++) nearest_offer(&nearest, operations[i].name);
    return error_set(err, -EPROTO, "unknown op '%s'; the nearest is '%s'",
                     excerpt(span_of(name)).text, nearest.best);
}
