/* Refuses every file lease, as a network file system does. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int fcntl(int fd, int command, ...) {
    if (command == F_SETLEASE) {
        errno = EINVAL;
        return -1;
    }
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    __typeof__(fcntl) *real = dlsym(RTLD_NEXT, "fcntl");
    return real(fd, command, argument);
}
