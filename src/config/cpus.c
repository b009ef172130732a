#include "config/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/number.h"

enum { KERNEL_CPU_LIMIT = 8192 };

/* Where a version of cgroups keeps a quota: so many microseconds of CPU time in each period or,
 * without a period, so many bytes. */
struct hierarchy {
    const char *mount;
    const char *controller; /* as /proc/self/cgroup lists it */
    const char *quota_file, *period_file;
    size_t period_word; /* in that file, counting from 0 */
};

static const struct hierarchy memory_hierarchies[] = {
    {"/sys/fs/cgroup", "", "memory.max", NULL, 0},
    {"/sys/fs/cgroup", "", "memory.high", NULL, 0},
    {"/sys/fs/cgroup/memory", "memory", "memory.limit_in_bytes", NULL, 0},
};

static const struct hierarchy cpu_hierarchies[] = {
    {"/sys/fs/cgroup", "", "cpu.max", "cpu.max", 1},
    {"/sys/fs/cgroup/cpu", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", 0},
};

/* One word of a file's first line, as a number. 0 if the file is missing, or the word is "max". */
static int64_t read_number(const char *folder, const char *name, size_t word_index) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *in = fopen(path, "re");
    if (!in) return 0;
    char line[64];
    struct span rest = span_of(fgets(line, sizeof line, in) ? line : "");
    fclose(in);

    for (size_t i = 0; i < word_index; i++) span_take(&rest, " ");
    int64_t number;
    return number_parse_int(span_take(&rest, " \n"), &number) ? number : 0;
}

/* The least quota of a cgroup and those above it. In a container, the mount may hold only
 * the container's own cgroup, under a name that is not its path. The walk still ends there. */
static int64_t least_quota(const struct hierarchy *hierarchy, struct span cgroup) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->mount, (int)cgroup.size, cgroup.data);
    int64_t least = INT64_MAX;
    while (strlen(folder) >= strlen(hierarchy->mount)) {
        int64_t quota = read_number(folder, hierarchy->quota_file, 0);
        int64_t period = 1;
        if (hierarchy->period_file)
            period = read_number(folder, hierarchy->period_file, hierarchy->period_word);
        if (quota > 0 && period > 0)
            least = MIN(least, (int64_t)divide_up((uint64_t)quota, (uint64_t)period));
        *strrchr(folder, '/') = '\0';
    }
    return least;
}

/* controllers is a list with commas, which is empty in version 2. */
static bool lists_controller(struct span controllers, const char *name) {
    do {
        if (span_spells(span_take(&controllers, ","), name)) return true;
    } while (controllers.size);
    return false;
}

/* INT64_MAX if there is none. */
static int64_t cgroup_quota(const struct hierarchy *hierarchies, size_t count) {
    FILE *in = fopen("/proc/self/cgroup", "re");
    if (!in) return INT64_MAX;
    int64_t least = INT64_MAX;
    char line[PATH_MAX]; /* NUMBER:CONTROLLERS:PATH */
    while (fgets(line, sizeof line, in)) {
        struct span rest = span_of(line);
        span_take(&rest, ":");
        struct span controllers = span_take(&rest, ":");
        struct span cgroup = span_take(&rest, "\n");
        for (size_t i = 0; i < count; i++) {
            if (!lists_controller(controllers, hierarchies[i].controller)) continue;
            int64_t quota = least_quota(&hierarchies[i], cgroup);
            least = MIN(least, quota);
        }
    }
    fclose(in);
    return least;
}

int64_t cpus_available(void) {
    cpu_set_t allowed[KERNEL_CPU_LIMIT / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) < 0) return 1;
    int64_t count = CPU_COUNT_S(sizeof allowed, allowed);
    int64_t quota = cgroup_quota(cpu_hierarchies, COUNT_OF(cpu_hierarchies));
    return MIN(count, quota);
}

int64_t memory_available(void) {
    int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t quota = cgroup_quota(memory_hierarchies, COUNT_OF(memory_hierarchies));
    return MIN(bytes, quota);
}
