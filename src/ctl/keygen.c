/* keygen: makes a CURVE key pair, as NAME.key and NAME.pub. It never replaces a file. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "ctl/command.h"

static int write_new(const char *path, mode_t mode, const char *text, struct error *err) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return error_set(err, -EEXIST,
                         "%s exists, and a key is never replaced; choose another name", path);
    if (fd < 0) return error_system(err, "cannot create %s", path);
    int rc = fchmod(fd, mode) < 0 || dprintf(fd, "%s\n", text) < 0 || fsync(fd) < 0
                 ? error_system(err, "cannot write %s", path)
                 : 0;
    close(fd);
    if (rc < 0) unlink(path);
    return rc;
}

int command_keygen(const struct invocation *call, struct error *err) {
    char public_key[41], secret_key[41], certificate[256], public_path[PATH_MAX + 8],
        secret_path[PATH_MAX + 8];
    if (!*call->dataset || strchr(call->dataset, 0)[-1] == '/')
        return error_set(err, -EINVAL, "keygen needs a name for the files, such as trainer");
    if (zmq_curve_keypair(public_key, secret_key) < 0)
        return error_set(err, -EIO, "cannot make a key: %s", zmq_strerror(errno));
    snprintf(public_path, sizeof public_path, "%s.pub", call->dataset);
    snprintf(secret_path, sizeof secret_path, "%s.key", call->dataset);
    snprintf(certificate, sizeof certificate,
             "# A secret key for feederd. Hand out only the .pub file.\ncurve\n"
             "    public-key = \"%s\"\n    secret-key = \"%s\"",
             public_key, secret_key);
    TRY(write_new(secret_path, 0600, certificate, err));
    int rc = write_new(public_path, 0644, public_key, err);
    if (rc < 0) unlink(secret_path);
    TRY(rc);
    if (call->json)
        return command_print_json(json_pack("{ssssss}", "public_key", public_key, "public_key_file",
                                            public_path, "secret_key_file", secret_path),
                                  err);
    printf("secret key file: %s\n", excerpt(span_of(secret_path)).text);
    printf("public key file: %s\npublic key: %s\n", excerpt(span_of(public_path)).text, public_key);
    return 0;
}
