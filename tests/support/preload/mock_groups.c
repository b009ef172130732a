/* Gives every user the one group whose number is in the file $MOCK_GROUP. While there is no such
 * file, it does not answer, as a directory server that is down. */
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int getgrouplist(const char *user, gid_t group, gid_t *groups, int *count) {
    (void)user;
    const char *path = getenv("MOCK_GROUP");
    while (path && access(path, F_OK) < 0) usleep(10000);
    FILE *file = path ? fopen(path, "re") : NULL;
    char line[32];
    groups[0] = file && fgets(line, sizeof line, file) ? (gid_t)strtoul(line, NULL, 10) : group;
    if (file) fclose(file);
    *count = 1;
    return 1;
}
