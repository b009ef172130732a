#include "net/auth.h"

#include <assert.h>
#include <dirent.h>
#include <string.h>
#include <zmq.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "net/client_name.h"

/* The frames of a ZAP request, in order. */
enum {
    ZAP_VERSION,
    ZAP_REQUEST_ID,
    ZAP_DOMAIN,
    ZAP_ADDRESS,
    ZAP_ROUTING_ID,
    ZAP_MECHANISM,
    ZAP_CLIENT_KEY,
    ZAP_FRAMES,
};

enum {
    ZAP_FRAME_BYTES = 64,    /* a longer frame is cut */
    REFUSAL_LOG_SECONDS = 1, /* the least time between two lines about refused clients */
};

struct zap_request {
    struct span frames[ZAP_FRAMES]; /* point into buffers */
    char buffers[ZAP_FRAMES][ZAP_FRAME_BYTES];
};

/* An editor's backup must not keep a revoked key alive. */
static bool is_hidden_or_backup(const char *name) {
    return name[0] == '.' || name[strlen(name) - 1] == '~';
}

static struct client_name name_of_key_file(const char *file_name) {
    struct span name = span_of(file_name);
    const char *suffix = strrchr(file_name, '.');
    if (suffix && (strcmp(suffix, ".pub") == 0 || strcmp(suffix, ".key") == 0))
        name.size -= strlen(suffix);
    return client_name_of("key:", name);
}

static int add_key_file(json_t *allowed, const char *folder, const char *name, struct error *err) {
    char path[PATH_MAX];
    struct curve_key key;
    TRY(path_resolve(path, folder, name, err));
    TRY(curve_key_read_public(path, &key, err));

    if (!json_object_get(allowed, key.text)) json_object_set_new(allowed, key.text, json_array());
    json_t *names = json_object_get(allowed, key.text);
    struct client_name own = name_of_key_file(name);
    size_t place = 0;
    while (place < json_array_size(names) &&
           strcmp(json_string_value(json_array_get(names, place)), own.text) < 0)
        place++;
    if (json_array_insert_new(names, place, json_string(own.text)) == 0) return 0;
    json_object_del(allowed, key.text);
    return error_memory(err);
}

int auth_read_keys(struct auth *auth, const char *folder, struct error *err) {
    DIR *files = opendir(folder);
    if (!files && errno == ENOENT) {
        json_object_clear(auth->allowed);
        return error_set(err, -ENOENT,
                         "authorized_keys: the folder %s does not exist, so no key is authorized",
                         folder);
    }
    if (!files) return error_system(err, "authorized_keys: cannot read the folder %s", folder);

    json_t *allowed = json_object();
    auth->rejected_files = 0;
    for (const struct dirent *entry = readdir(files); entry; entry = readdir(files)) {
        if (is_hidden_or_backup(entry->d_name)) continue;
        if (add_key_file(allowed, folder, entry->d_name, err) == 0) continue;
        log_write(LOG_WARNING, "authorized_keys: %s", err->message);
        auth->rejected_files++;
    }
    closedir(files);

    json_decref(auth->allowed);
    auth->allowed = allowed;
    size_t count = json_object_size(allowed);
    log_write(count ? LOG_INFO : LOG_WARNING, "authorized keys in %s: %zu", folder, count);
    return 0;
}

int auth_listen(struct auth *auth, void *zmq, struct error *err) {
    assert(!auth->socket);
    int linger_ms = 0;
    auth->socket = zmq_socket(zmq, ZMQ_REP);
    if (!auth->socket ||
        zmq_setsockopt(auth->socket, ZMQ_LINGER, &linger_ms, sizeof linger_ms) < 0 ||
        zmq_bind(auth->socket, "inproc://zeromq.zap.01") < 0)
        return error_set(err, -EIO, "cannot check keys: %s", zmq_strerror(errno));
    return 0;
}

/* False if no request is waiting. Any frames beyond the expected ones overwrite the last. */
static bool receive_request(void *socket, struct zap_request *request) {
    size_t frame = 0;
    int more = 1;
    while (more) {
        char *buffer = request->buffers[frame];
        int size = zmq_recv(socket, buffer, ZAP_FRAME_BYTES, ZMQ_DONTWAIT);
        if (size < 0 && errno == EINTR) continue;
        if (size < 0) return false;
        request->frames[frame] = (struct span){buffer, MIN((size_t)size, ZAP_FRAME_BYTES)};
        if (frame + 1 < ZAP_FRAMES) frame++;

        size_t option_size = sizeof more;
        zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &option_size);
    }
    return true;
}

/* Empty unless the client uses CURVE. */
static struct curve_key client_key_of(const struct zap_request *request) {
    struct curve_key key = {0};
    struct span bytes = request->frames[ZAP_CLIENT_KEY];
    if (span_spells(request->frames[ZAP_MECHANISM], "CURVE") && bytes.size == CURVE_KEY_BYTES)
        zmq_z85_encode(key.text, (const uint8_t *)bytes.data, CURVE_KEY_BYTES);
    return key;
}

static void send_reply(void *socket, const struct zap_request *request, const struct curve_key *key,
                       bool allowed) {
    const struct span frames[] = {
        span_of("1.0"), /* ZAP's version */
        request->frames[ZAP_REQUEST_ID],
        span_of(allowed ? "200" : "400"),
        span_of(""),        /* the status as text */
        span_of(key->text), /* ZeroMQ attaches this to the client's messages, as "User-Id" */
        span_of(""),        /* metadata */
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        bool last = i + 1 == COUNT_OF(frames);
        int flags = ZMQ_DONTWAIT | (last ? 0 : ZMQ_SNDMORE);
        while (zmq_send(socket, frames[i].data, frames[i].size, flags) < 0 && errno == EINTR)
            continue;
    }
}

static void record_refusal(struct auth *auth, const struct curve_key *key, struct span address) {
    auth->refusals++;
    double now = clock_seconds();
    if (now - auth->refusal_logged_at < REFUSAL_LOG_SECONDS) return;
    auth->refusal_logged_at = now;
    log_write(LOG_WARNING, "refused %s: its key %s is not in authorized_keys",
              excerpt(address).text, key->text);
}

void auth_answer(struct auth *auth) {
    assert(auth->socket);
    struct zap_request request = {0};
    if (!receive_request(auth->socket, &request)) return;
    struct curve_key key = client_key_of(&request);
    bool allowed = json_object_get(auth->allowed, key.text) != NULL;
    if (!allowed) record_refusal(auth, &key, request.frames[ZAP_ADDRESS]);
    send_reply(auth->socket, &request, &key, allowed);
}

int auth_check(const struct auth *auth, const struct curve_key *key, struct error *err) {
    if (!*key->text || json_object_get(auth->allowed, key->text)) return 0;
    return error_set(
        err, -EACCES,
        "the key %s has been revoked: it is no longer authorized; have it added to the "
        "daemon's authorized_keys",
        key->text);
}

const json_t *auth_names(const struct auth *auth, const struct curve_key *key) {
    return json_object_get(auth->allowed, key->text);
}

void auth_free(struct auth *auth) {
    if (auth->socket) zmq_close(auth->socket);
    json_decref(auth->allowed);
    *auth = (struct auth){0};
}
