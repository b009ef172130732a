/* Calls source/io/location.h from the command line. It prints the result, or the error's code and
 * message.
 * usage: location stamp LOCATION | fetch LOCATION FILE | put FILE LOCATION | join FOLDER NAME */
#include "source/io/location.h"

#include <fcntl.h>
#include <unistd.h>

static int fetch(const char *location, const char *path, struct digest *stamp, struct error *err) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (fd < 0) return error_system(err, "cannot create %s", path);
    int rc = location_fetch(location, fd, stamp, err);
    close(fd);
    return rc;
}

static int run(const char *verb, const char *first, const char *second, struct error *err) {
    if (strcmp(verb, "put") == 0) return location_put(first, second, err);
    if (strcmp(verb, "join") == 0) {
        char joined[PATH_MAX];
        TRY(location_join(joined, first, second, err));
        puts(joined);
        return 0;
    }
    struct digest stamp;
    if (strcmp(verb, "fetch") == 0)
        TRY(fetch(first, second, &stamp, err));
    else
        TRY(location_stamp(first, &stamp, err));
    puts(digest_hex(stamp).text);
    return 0;
}

int main(int count, char **arguments) {
    if (count < 3) return 2;
    struct error err;
    int rc = run(arguments[1], arguments[2], count > 3 ? arguments[3] : "", &err);
    if (rc < 0) printf("%d %s\n", -rc, err.message);
    return rc < 0;
}
