#include "net/auth.h"

#include <dirent.h>
#include <string.h>
#include <zmq.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"

/* The frames of a question. */
enum { VERSION, REQUEST_ID, DOMAIN, ADDRESS, ROUTING_ID, MECHANISM, CLIENT_KEY, FRAMES };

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
    for (const struct dirent *entry; (entry = readdir(files));) {
        /* An editor's backup must not keep a revoked key alive. */
        if (*entry->d_name == '.' || strchr(entry->d_name, 0)[-1] == '~') continue;
        char path[PATH_MAX];
        struct curve_key key;
        if (path_resolve(path, folder, entry->d_name, err) < 0 ||
            curve_key_read_public(path, &key, err) < 0)
            log_write(LOG_WARNING, "authorized_keys: %s", err->message);
        else
            json_object_set_new(allowed, key.text, json_true());
    }
    closedir(files);
    json_decref(auth->allowed);
    auth->allowed = allowed;
    log_write(json_object_size(allowed) ? LOG_INFO : LOG_WARNING, "authorized keys in %s: %zu",
              folder, json_object_size(allowed));
    return 0;
}

int auth_listen(struct auth *auth, void *zmq, struct error *err) {
    if ((auth->socket = zmq_socket(zmq, ZMQ_REP)) &&
        zmq_setsockopt(auth->socket, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
        zmq_bind(auth->socket, "inproc://zeromq.zap.01") == 0)
        return 0;
    return error_set(err, -EIO, "cannot check keys: %s", zmq_strerror(errno));
}

static void note_refusal(struct auth *auth, const struct curve_key *key, struct span address) {
    auth->refusals++;
    if (clock_seconds() - auth->logged_at < 1) return;
    auth->logged_at = clock_seconds();
    log_write(LOG_WARNING, "refused %s: its key %s is not in authorized_keys",
              excerpt(address).text, key->text);
}

void auth_answer(struct auth *auth) {
    struct span parts[FRAMES] = {0};
    char room[FRAMES][64];
    int more = 1;
    for (size_t i = 0, size = sizeof more; more;) {
        size_t at = MIN(i, FRAMES - 1);
        int got = zmq_recv(auth->socket, room[at], sizeof room[at], ZMQ_DONTWAIT);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return;
        parts[at] = (struct span){room[at], MIN((size_t)got, sizeof room[at])};
        zmq_getsockopt(auth->socket, ZMQ_RCVMORE, &more, &size);
        i++;
    }
    struct curve_key key = {0};
    if (span_spells(parts[MECHANISM], "CURVE") && parts[CLIENT_KEY].size == CURVE_KEY_BYTES)
        zmq_z85_encode(key.text, (const uint8_t *)parts[CLIENT_KEY].data, CURVE_KEY_BYTES);
    bool allowed = json_object_get(auth->allowed, key.text);
    if (!allowed) note_refusal(auth, &key, parts[ADDRESS]);
    /* The fifth becomes the User-Id of the peer's messages. */
    const struct span answer[] = {
        span_of("1.0"), parts[REQUEST_ID], span_of(allowed ? "200" : "400"),
        span_of(""),    span_of(key.text), span_of("")};
    for (size_t i = 0; i < COUNT_OF(answer); i++)
        while (zmq_send(auth->socket, answer[i].data, answer[i].size,
                        ZMQ_DONTWAIT | (i + 1 < COUNT_OF(answer) ? ZMQ_SNDMORE : 0)) < 0 &&
               errno == EINTR)
            continue;
}

int auth_check(const struct auth *auth, const struct curve_key *key, struct error *err) {
    if (!*key->text || json_object_get(auth->allowed, key->text)) return 0;
    return error_set(
        err, -EACCES,
        "the key %s has been revoked: it is no longer authorized; have it added to the "
        "daemon's authorized_keys",
        key->text);
}

void auth_free(struct auth *auth) {
    if (auth->socket) zmq_close(auth->socket);
    json_decref(auth->allowed);
    *auth = (struct auth){0};
}
