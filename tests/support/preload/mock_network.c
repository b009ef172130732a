/* Resolves names from the file $MOCK_HOSTS alone, so that no test asks a real name server. Each
 * line there is "NAME DELAY_MS ADDRESS...". It also adds a byte to $MOCK_CONNECTS for each connect.
 */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LINE_BYTES = 512 };

static int resolve_numeric(const char *address, const char *service, const struct addrinfo *hints,
                           struct addrinfo **found) {
    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    numeric.ai_flags |= AI_NUMERICHOST;
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return real(address, service, &numeric, found);
}

/* Returns what follows the name on its line, or NULL. */
static char *find_entry(const char *name, char line[LINE_BYTES]) {
    const char *path = getenv("MOCK_HOSTS");
    FILE *hosts = path && name ? fopen(path, "re") : NULL;
    if (!hosts) return NULL;
    char *rest = NULL;
    while (!rest && fgets(line, LINE_BYTES, hosts)) {
        rest = line;
        if (strcmp(strsep(&rest, " "), name) != 0) rest = NULL;
    }
    fclose(hosts);
    return rest;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    char line[LINE_BYTES];
    char *rest = find_entry(name, line);
    if (!rest) return resolve_numeric(name, service, hints, found);
    usleep((useconds_t)(1000 * strtol(strsep(&rest, " \n"), NULL, 10)));

    *found = NULL;
    struct addrinfo **end = found;
    while (rest && *rest) {
        resolve_numeric(strsep(&rest, " \n"), service, hints, end);
        while (*end) end = &(*end)->ai_next;
    }
    return *found ? 0 : EAI_NONAME;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
    const char *path = getenv("MOCK_CONNECTS");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        fputc('.', log);
        fclose(log);
    }
    __typeof__(connect) *real = dlsym(RTLD_NEXT, "connect");
    return real(fd, address, size);
}
