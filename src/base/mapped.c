#include "base/mapped.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>

struct attempt {
    struct span mapping;
    sigjmp_buf escape;
};

static _Thread_local struct attempt *volatile current_attempt;

static void on_bus_error(int number, siginfo_t *info, void *context) {
    (void)context;
    struct attempt *attempt = current_attempt;
    if (attempt) {
        uintptr_t offset = (uintptr_t)info->si_addr - (uintptr_t)attempt->mapping.data;
        if (offset < attempt->mapping.size) siglongjmp(attempt->escape, 1);
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* With SA_NODEFER, the jump has no signal mask to restore, so an attempt takes no system call. */
static void install_handler(void) {
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGBUS, &action, NULL);
}

bool mapped_try(struct span mapping, void (*read)(void *context), void *context) {
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install_handler);

    struct attempt *outer = current_attempt;
    struct attempt attempt;
    attempt.mapping = mapping;
    if (sigsetjmp(attempt.escape, false)) {
        current_attempt = outer;
        return false;
    }
    current_attempt = &attempt;
    read(context);
    current_attempt = outer;
    return true;
}
