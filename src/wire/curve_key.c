#include "wire/curve_key.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#define BLANKS " \t\r\n"

enum { FILE_BYTES = 4096 }; /* the rest of a longer file is ignored */

static bool parse_key(const char *text, size_t size, struct curve_key *key) {
    *key = (struct curve_key){0};
    if (size != CURVE_KEY_LENGTH) return false;
    memcpy(key->text, text, CURVE_KEY_LENGTH);
    /* zmq_z85_decode would read past its lookup table for a character outside this range. */
    for (size_t i = 0; i < CURVE_KEY_LENGTH; i++)
        if (text[i] <= ' ' || text[i] > '}') return false;
    uint8_t decoded[CURVE_KEY_BYTES];
    return zmq_z85_decode(decoded, key->text) != NULL;
}

/* Finds the first line of a certificate that starts with name, and parses its quoted key. */
static bool parse_named_key(const char *text, const char *name, struct curve_key *key) {
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, BLANKS);
        if (strncmp(line, name, strlen(name)) != 0) continue;
        const char *quote = line + strcspn(line, "\"\n");
        if (*quote != '"') return false;
        const char *start = quote + 1;
        return parse_key(start, strcspn(start, "\""), key);
    }
    return false;
}

/* Parses text that is one key with only blanks around it. */
static bool parse_bare_key(const char *text, struct curve_key *key) {
    const char *start = text + strspn(text, BLANKS);
    size_t size = strcspn(start, BLANKS);
    const char *rest = start + size;
    rest += strspn(rest, BLANKS);
    return *rest == '\0' && parse_key(start, size, key);
}

static int cannot_read(const char *path, struct error *err) {
    return error_set(err, -EINVAL, "%s: cannot read the key: %s", path, strerror(errno));
}

static int read_file(const char *path, char text[FILE_BYTES], struct error *err) {
    /* Without O_NONBLOCK, the path of a FIFO would hang the caller. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return cannot_read(path, err);
    ssize_t size = read(fd, text, FILE_BYTES - 1);
    int rc = 0;
    if (size < 0)
        rc = cannot_read(path, err);
    else
        text[size] = '\0';
    close(fd);
    return rc;
}

int curve_key_read_public(const char *path, struct curve_key *key, struct error *err) {
    char text[FILE_BYTES];
    TRY(read_file(path, text, err));
    struct curve_key secret;
    if (parse_named_key(text, "secret-key", &secret))
        return error_set(
            err, -EINVAL,
            "%s: this is a secret key, which only its owner may have; use its NAME.pub", path);
    if (parse_named_key(text, "public-key", key) || parse_bare_key(text, key)) return 0;
    return error_set(err, -EINVAL,
                     "%s: this is not one public key; use a NAME.pub from `feederctl keygen NAME`",
                     path);
}

int curve_key_read_pair(const char *path, struct curve_key_pair *pair, struct error *err) {
    char text[FILE_BYTES];
    TRY(read_file(path, text, err));
    if (parse_named_key(text, "secret-key", &pair->secret_key) &&
        zmq_curve_public(pair->public_key.text, pair->secret_key.text) == 0)
        return 0;
    return error_set(
        err, -EINVAL,
        "%s: there is no secret key in it; use a NAME.key from `feederctl keygen NAME`", path);
}

int curve_key_find_public(const char *given, struct curve_key *key, struct error *err) {
    if (access(given, F_OK) == 0) return curve_key_read_public(given, key, err);
    if (parse_key(given, strlen(given), key)) return 0;
    return error_set(err, -EINVAL,
                     "server_key '%s' is neither a file nor a key of 40 characters; give the "
                     "daemon's NAME.pub",
                     excerpt(span_of(given)).text);
}
