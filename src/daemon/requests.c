#include "daemon/requests.h"

#include <string.h>

#include "batch/mixture/agreement.h"
#include "batch/mixture/describe.h"
#include "daemon/lookup_page.h"
#include "daemon/wanted_data.h"
#include "monitor/status.h"
#include "stream/admission.h"
#include "stream/flow.h"
#include "stream/job_check.h"
#include "stream/opening.h"
#include "wire/message.h"

/* Takes ownership of fields, which is NULL if there was no memory to make them. */
static int reply(const struct service *service, const struct address *to, const char *type,
                 json_t *fields, struct error *err) {
    if (!fields) return error_memory(err);
    router_send(service->streams->router, to, type, fields, NULL);
    return 0;
}

/* A saved state says exactly which infer rows it is of, and is checked when the stream is planned.
 */
static int check_infer_rows(const struct plan *plan, const json_t *request, struct error *err) {
    const struct version *version = plan->parts[0].version;
    const char *wanted = wire_text(request, "infer_fingerprint");
    if (*wanted && strcmp(wanted, wire_text(version->info, "infer_fingerprint")) != 0)
        return error_set(err, -ESTALE,
                         "dataset '%s' has other rows in infer_path than this stream started with; "
                         "give every replica the same files",
                         version->name);
    bool has_state = json_is_object(json_object_get(request, "state"));
    if (plan->split == SPLIT_INFER && version->has_foreign_infer && !has_state)
        return error_set(err, -ESTALE,
                         "version %s of dataset '%s' was indexed with another infer_path; set that "
                         "back, or use the latest version",
                         version->fingerprint, version->name);
    return 0;
}

static int on_open(const struct service *service, const struct address *from, const json_t *request,
                   struct error *err) {
    struct wanted_data wanted;
    TRY(wanted_data_find(&wanted, service, from, request, err));
    stream_close_peer(service->streams, &from->peer); /* a new stream replaces the old */
    const json_t *options = json_object_get(request, "options");
    struct plan plan;
    int rc = wanted.mixture
                 ? plan_init_mixture(&plan, wanted.mixture, wanted.versions, options, err)
                 : plan_init(&plan, wanted.versions[0], options, err);
    if (!rc) rc = check_infer_rows(&plan, request, err);
    if (!rc) rc = admission_check(service->streams, &from->client, err);
    if (!rc) rc = opening_start(service->streams, from, &plan, request, err);
    if (rc < 0) plan_free(&plan);
    return rc;
}

/* An older client sends no state, and so is compared by its seed and its fingerprint. */
static int check_rank(const struct service *service, const json_t *request,
                      const struct stream_options *options, struct error *err) {
    json_t *state = json_object_get(request, "state");
    state = json_is_object(state) ? json_incref(state)
                                  : json_pack("{sIss}", "seed", (json_int_t)options->seed,
                                              "fingerprint", wire_text(request, "fingerprint"));
    if (!state) return error_memory(err);
    const char *dataset = json_object_get(state, "mixture") ? NULL : wire_text(request, "dataset");
    struct joining_rank rank = {.dataset = dataset, .options = options, .state = state};
    int rc = job_check(service->streams, &rank, err);
    json_decref(state);
    return rc;
}

/* Compares a rank with those of its job that stream from this daemon, without opening anything. A
 * dataset that the client cannot know of has no streams. */
static int on_check(const struct service *service, const struct address *from,
                    const json_t *request, struct error *err) {
    struct stream_options options = {0};
    struct option_reading reading = {
        .noun = "option", .given = json_object_get(request, "options"), .partial = true};
    struct option_group group = {.table = stream_option_table, .target = &options};
    int rc = options_read(&reading, &group, 1, err);
    if (!rc && wanted_data_is_known(service, from, request))
        rc = check_rank(service, request, &options, err);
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
    flow_credit(stream, (uint64_t)MAX(wire_int(request, "credit"), 0),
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
    struct wanted_data wanted;
    TRY(wanted_data_find(&wanted, service, from, request, err));
    if (!wanted.mixture)
        return reply(service, from, "info", json_pack("{sO}", "info", wanted.versions[0]->info),
                     err);
    int rc = agreement_check_data(wanted.versions, wanted.mixture->count, err);
    json_t *info = rc ? NULL : describe_mixture_roughly(wanted.mixture, wanted.versions);
    mixture_free(&wanted.mixture);
    TRY(rc);
    return reply(service, from, "info", json_pack("{so}", "info", info), err);
}

static int on_lookup(const struct service *service, const struct address *from,
                     const json_t *request, struct error *err) {
    struct wanted_data wanted;
    TRY(wanted_data_find(&wanted, service, from, request, err));
    if (wanted.mixture) {
        mixture_free(&wanted.mixture);
        return error_set(err, -EINVAL, "a mixture has no lookups of its own; ask one of its parts");
    }
    json_t *fields;
    TRY(lookup_page(wanted.versions[0], wire_text(request, "name"),
                    (size_t)wire_int(request, "start"), &fields, err));
    return reply(service, from, "lookup", fields, err);
}

static int on_status(const struct service *service, const struct address *from,
                     const json_t *request, struct error *err) {
    (void)request;
    json_t *fields = json_pack("{so}", "status", status_of(service, from));
    return reply(service, from, "status", fields, err);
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
