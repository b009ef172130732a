/* keygen: makes a CURVE key pair, as NAME.key and NAME.pub. It never replaces a file. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "ctl/command.h"

/* The keys are in Z85: 40 characters and a terminator. */
struct key_files {
    char public_key[41], secret_key[41];
    char public_path[PATH_MAX + 8], secret_path[PATH_MAX + 8];
};

/* Creates a file with exactly this mode, whatever the umask. A failure leaves no file behind. */
static int write_new_file(const char *path, mode_t mode, const char *text, struct error *err) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return error_set(err, -EEXIST,
                         "%s exists, and a key is never replaced; choose another name", path);
    if (fd < 0) return error_system(err, "cannot create %s", path);
    int rc = 0;
    if (fchmod(fd, mode) < 0 || dprintf(fd, "%s\n", text) < 0 || fsync(fd) < 0)
        rc = error_system(err, "cannot write %s", path);
    close(fd);
    if (rc < 0) unlink(path);
    return rc;
}

/* Writes both files or neither. */
static int write_files(const struct key_files *files, struct error *err) {
    char certificate[256];
    snprintf(certificate, sizeof certificate,
             "# A secret key for feederd. Hand out only the .pub file.\n"
             "curve\n"
             "    public-key = \"%s\"\n"
             "    secret-key = \"%s\"",
             files->public_key, files->secret_key);
    TRY(write_new_file(files->secret_path, 0600, certificate, err));
    int rc = write_new_file(files->public_path, 0644, files->public_key, err);
    if (rc < 0) unlink(files->secret_path);
    return rc;
}

static int print_result(const struct key_files *files, bool as_json, struct error *err) {
    if (as_json) {
        json_t *result = json_pack("{ss ss ss}", "public_key", files->public_key, "public_key_file",
                                   files->public_path, "secret_key_file", files->secret_path);
        return command_print_json(result, err);
    }
    printf("secret key file: %s\n", excerpt(span_of(files->secret_path)).text);
    printf("public key file: %s\n", excerpt(span_of(files->public_path)).text);
    printf("public key: %s\n", files->public_key);
    return 0;
}

int command_keygen(const struct invocation *call, struct error *err) {
    size_t name_length = strlen(call->name);
    if (name_length == 0 || call->name[name_length - 1] == '/')
        return error_set(err, -EINVAL, "keygen needs a name for the files, such as trainer");
    struct key_files files;
    if (zmq_curve_keypair(files.public_key, files.secret_key) < 0)
        return error_set(err, -EIO, "cannot make a key: %s", zmq_strerror(errno));
    snprintf(files.public_path, sizeof files.public_path, "%s.pub", call->name);
    snprintf(files.secret_path, sizeof files.secret_path, "%s.key", call->name);
    TRY(write_files(&files, err));
    return print_result(&files, call->json, err);
}
