#include "client/resolver.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/backoff.h"
#include "client/process_lock.h"
#include "wire/message.h"

enum { ADDRESS_LIMIT = 16, ADDRESS_BYTES = 64, HOST_BYTES = 256 };

/* What is known of a name. */
struct answer {
    /* As they go in an endpoint. They are those of the last lookup that succeeded. */
    char addresses[ADDRESS_LIMIT][ADDRESS_BYTES];
    size_t count;
    int failure;      /* getaddrinfo's, at the last lookup */
    pid_t looking_up; /* the process with a lookup under way, or 0; a forked child has none */
};

struct host_name {
    char text[HOST_BYTES];
};

struct host {
    struct host *next;
    struct host_name name; /* never changes */
    struct answer answer;
};

/* The process's lock guards the list and its answers. A host is never removed. */
static struct host *hosts;

static struct host_name name_in(const char *endpoint) {
    const char *start = endpoint + strlen("tcp://");
    struct host_name name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)(strrchr(start, ':') - start), start);
    return name;
}

bool resolver_has_name(const char *endpoint) {
    if (endpoint_path(endpoint) || strchr(endpoint, '[')) return false;
    struct in_addr address;
    return inet_pton(AF_INET, name_in(endpoint).text, &address) != 1;
}

static void add_addresses(struct answer *answer, const struct addrinfo *found, int family) {
    for (; found && answer->count < ADDRESS_LIMIT; found = found->ai_next) {
        char text[ADDRESS_BYTES - 2];
        if (found->ai_family != family || getnameinfo(found->ai_addr, found->ai_addrlen, text,
                                                      sizeof text, NULL, 0, NI_NUMERICHOST) != 0)
            continue;
        snprintf(answer->addresses[answer->count], ADDRESS_BYTES, family == AF_INET ? "%s" : "[%s]",
                 text);
        answer->count++;
    }
}

static void *look_up(void *argument) {
    struct host *host = argument;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host->name.text, NULL, &hints, &found);
    struct answer answer = {0};
    if (!failure) {
        add_addresses(&answer, found,
                      AF_INET); /* first, as a daemon on all addresses has only that */
        add_addresses(&answer, found, AF_INET6);
        freeaddrinfo(found);
    }
    process_lock();
    if (answer.count > 0) host->answer = answer;
    host->answer.failure = failure;
    host->answer.looking_up = 0;
    process_unlock();
    return NULL;
}

/* The thread takes none of the program's signals. */
static bool start_thread(struct host *host) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, look_up, host) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

/* The caller holds the lock. NULL if out of memory. */
static struct host *find_or_add(const struct host_name *name) {
    for (struct host *host = hosts; host; host = host->next)
        if (strcmp(host->name.text, name->text) == 0) return host;
    struct host *host = malloc(sizeof *host);
    if (!host) return NULL;
    *host = (struct host){.next = hosts, .name = *name};
    hosts = host;
    return host;
}

/* Joins a lookup that is under way, if there is one. NULL if there is no memory for one. */
static const struct host *start_lookup(const struct host_name *name) {
    process_lock();
    struct host *host = find_or_add(name);
    if (host && host->answer.looking_up != getpid()) {
        if (start_thread(host))
            host->answer.looking_up = getpid();
        else
            host = NULL;
    }
    process_unlock();
    return host;
}

/* Ends early only with a fresh address. */
static int await_answer(const struct host *host, double seconds, struct answer *answer,
                        struct error *err) {
    double deadline = clock_seconds() + seconds;
    for (size_t attempts = 1;; attempts++) {
        process_lock();
        *answer = host->answer;
        process_unlock();
        bool has_ended = !answer->looking_up && answer->count > 0;
        if (has_ended || clock_seconds() >= deadline) return 0;
        TRY(backoff_pause(attempts, err));
    }
}

int resolver_resolve(struct resolver *resolver, const char *endpoint, double seconds,
                     struct endpoint *numeric, struct error *err) {
    struct host_name name = name_in(endpoint);
    const struct host *host = start_lookup(&name);
    if (!host) return error_memory(err);
    struct answer answer;
    TRY(await_answer(host, seconds, &answer, err));
    if (answer.count == 0) {
        snprintf(resolver->failure, sizeof resolver->failure, "cannot resolve %s: %s", name.text,
                 answer.failure ? gai_strerror(answer.failure) : "no answer yet");
        return 0;
    }
    resolver->failure[0] = '\0';
    size_t failed = (size_t)wire_int(resolver->failed_addresses, endpoint);
    resolver->patience_seconds =
        failed < answer.count ? RESOLVER_TRY_SECONDS : RESOLVER_RETRY_SECONDS;
    snprintf(numeric->text, sizeof numeric->text, "tcp://%s%s",
             answer.addresses[failed % answer.count], strrchr(endpoint, ':'));
    return 1;
}

void resolver_give_up_address(struct resolver *resolver, const char *endpoint) {
    if (!resolver->failed_addresses) resolver->failed_addresses = json_object();
    json_int_t failed = wire_int(resolver->failed_addresses, endpoint);
    json_object_set_new_nocheck(resolver->failed_addresses, endpoint, json_integer(failed + 1));
}

void resolver_free(struct resolver *resolver) {
    json_decref(resolver->failed_addresses);
}
