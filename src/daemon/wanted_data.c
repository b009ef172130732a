#include "daemon/wanted_data.h"

#include "batch/mixture/fingerprints.h"
#include "batch/mixture/weights.h"
#include "wire/message.h"

/* One request, while its data is being found. */
struct search {
    const struct service *service;
    const struct address *from;
    const json_t *request;
    struct mixture *mixture;
    size_t count;
    struct dataset *datasets[MIXER_PART_LIMIT];
};

static bool is_given(const json_t *request, const char *field) {
    const json_t *value = json_object_get(request, field);
    return value && !json_is_null(value);
}

static int check_types(const json_t *request, struct error *err) {
    static const char *const text_fields[] = {"dataset", "fingerprint", "infer_fingerprint"};
    for (size_t i = 0; i < COUNT_OF(text_fields); i++) {
        const json_t *value = json_object_get(request, text_fields[i]);
        bool is_mixture = strcmp(text_fields[i], "dataset") == 0 && json_is_object(value);
        if (is_given(request, text_fields[i]) && !json_is_string(value) && !is_mixture)
            return error_set(err, -EINVAL, "%s must be text, not %s", text_fields[i],
                             options_show(value).text);
    }
    return 0;
}

static int add_dataset(struct search *search, const char *name, struct error *err) {
    const router_t *router = search->service->streams->router;
    int rc = catalog_find(search->service->catalog, name, router_client_names(router, search->from),
                          &search->datasets[search->count], err);
    if (rc < 0 && router_is_looking_up(router, search->from))
        return error_set(err, -EAGAIN, "the daemon is looking up the groups of %s",
                         search->from->client.text);
    search->count += rc == 0;
    return rc;
}

/* A dataset may have a name that reads like a mixture, and then comes first. */
static int find_datasets(struct search *search, struct error *err) {
    const json_t *request = search->request;
    const json_t *dataset = json_object_get(request, "dataset");
    TRY(check_types(request, err));
    if (!json_is_object(dataset)) {
        int rc = add_dataset(search, wire_text(request, "dataset"), err);
        if (rc == 0 && is_given(request, "weights"))
            return error_set(err, -EINVAL,
                             "only a mixture has weights; open the stream as one, even if it has "
                             "a single part at first");
        if (rc != -ENOENT || !weights_may_be_in(dataset)) return rc;
    }
    TRY(mixture_read(&search->mixture, request, err));
    for (size_t i = 0; i < search->mixture->count; i++)
        TRY(add_dataset(search, search->mixture->names[i], err));
    return 0;
}

/* The fingerprints that are asked for, by name. A part that only the state brings is wanted in the
 * state's version. The caller releases *by_name. */
static int list_fingerprints(const struct search *search, json_t **by_name, struct error *err) {
    const char *given = wire_text(search->request, "fingerprint");
    const char *saved = wire_text(json_object_get(search->request, "state"), "fingerprint");
    *by_name = fingerprints_split(search->mixture ? saved : "");
    json_t *listed = fingerprints_split(given);
    bool is_list = json_object_size(listed) > 0;
    if (json_object_update_new(*by_name, listed) < 0) return error_memory(err);
    /* For a name that reads like a mixture, a client lists whatever pins might be of its parts. */
    const char *name = search->datasets[0]->name;
    bool may_lack_names = search->mixture || strchr(name, '=');
    if (!*given || (is_list && (may_lack_names || json_object_get(*by_name, name)))) return 0;
    if (search->mixture)
        return error_set(err, -ESTALE,
                         "the fingerprint %s is not that of a mixture, which names every part",
                         excerpt(span_of(given)).text);
    if (json_object_set_new(*by_name, name, json_string(given)) < 0) return error_memory(err);
    return 0;
}

/* All parts are asked for, so that all start to load, and a failure is not hidden by a wait. */
static int find_versions(const struct search *search, const json_t *fingerprints,
                         struct version **versions, struct error *err) {
    int result = 0;
    for (size_t i = 0; i < search->count; i++) {
        struct dataset *dataset = search->datasets[i];
        int rc = dataset_find(dataset, wire_text(fingerprints, dataset->name), &versions[i], err);
        if (rc < 0 && rc != -EAGAIN) return rc;
        if (rc < 0) result = rc;
    }
    return result;
}

int wanted_data_find(struct wanted_data *wanted, const struct service *service,
                     const struct address *from, const json_t *request, struct error *err) {
    struct search search = {.service = service, .from = from, .request = request};
    json_t *fingerprints = NULL;
    int rc = find_datasets(&search, err);
    if (!rc) rc = list_fingerprints(&search, &fingerprints, err);
    if (!rc) rc = find_versions(&search, fingerprints, wanted->versions, err);
    json_decref(fingerprints);
    if (rc < 0) mixture_free(&search.mixture);
    wanted->mixture = search.mixture;
    return rc;
}

bool wanted_data_is_known(const struct service *service, const struct address *from,
                          const json_t *request) {
    struct search search = {.service = service, .from = from, .request = request};
    struct error err;
    int rc = find_datasets(&search, &err);
    mixture_free(&search.mixture);
    return rc == 0;
}
