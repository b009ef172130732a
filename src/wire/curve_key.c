#include "wire/curve_key.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#define BLANKS " \t\r\n"

enum { FILE_LIMIT = 4096 };

static bool parse(const char *text, size_t size, struct curve_key *key) {
    uint8_t bytes[CURVE_KEY_BYTES];
    *key = (struct curve_key){0};
    if (size != CURVE_KEY_LENGTH) return false;
    memcpy(key->text, text, CURVE_KEY_LENGTH);
    for (size_t i = 0; i < CURVE_KEY_LENGTH; i++) /* ZeroMQ reads past its table for others */
        if (text[i] <= ' ' || text[i] > '}') return false;
    return zmq_z85_decode(bytes, key->text);
}

/* A line of the form: name = "key". */
static bool parse_member(const char *text, const char *name, struct curve_key *key) {
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, BLANKS);
        if (strncmp(line, name, strlen(name)) != 0) continue;
        const char *quote = line + strcspn(line, "\"\n");
        return *quote == '"' && parse(quote + 1, strcspn(quote + 1, "\""), key);
    }
    return false;
}

static int read_file(const char *path, char text[FILE_LIMIT], struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, text, FILE_LIMIT - 1);
    int cause = errno;
    if (fd >= 0) close(fd);
    if (size < 0)
        return error_set(err, -EINVAL, "%s: cannot read the key: %s", path, strerror(cause));
    text[size] = '\0';
    return 0;
}

int curve_key_read_public(const char *path, struct curve_key *key, struct error *err) {
    char text[FILE_LIMIT];
    TRY(read_file(path, text, err));
    struct curve_key secret;
    if (parse_member(text, "secret-key", &secret))
        return error_set(
            err, -EINVAL,
            "%s: this is a secret key, which only its owner may have; use its NAME.pub", path);
    const char *start = text + strspn(text, BLANKS);
    size_t size = strcspn(start, BLANKS);
    if (parse_member(text, "public-key", key) ||
        (!start[size + strspn(start + size, BLANKS)] && parse(start, size, key)))
        return 0;
    return error_set(err, -EINVAL,
                     "%s: this is not one public key; use a NAME.pub from `feederctl keygen NAME`",
                     path);
}

int curve_key_read_pair(const char *path, struct curve_key_pair *pair, struct error *err) {
    char text[FILE_LIMIT];
    TRY(read_file(path, text, err));
    if (parse_member(text, "secret-key", &pair->secret_key) &&
        zmq_curve_public(pair->public_key.text, pair->secret_key.text) == 0)
        return 0;
    return error_set(
        err, -EINVAL,
        "%s: there is no secret key in it; use a NAME.key from `feederctl keygen NAME`", path);
}

int curve_key_find_public(const char *given, struct curve_key *key, struct error *err) {
    if (access(given, F_OK) == 0) return curve_key_read_public(given, key, err);
    if (parse(given, strlen(given), key)) return 0;
    return error_set(err, -EINVAL,
                     "server_key '%s' is neither a file nor a key of 40 characters; give the "
                     "daemon's NAME.pub",
                     excerpt(span_of(given)).text);
}
