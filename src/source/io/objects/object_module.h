/* object_module: the interface of the loadable module to Apache Arrow's file systems, which bring
 * the vendors' credentials, paging and retries. Only object_store.c calls it. Every URL has passed
 * url_check_root, and has no slash at its end. Any thread may call these functions. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The name of the module's struct object_module. Its number is the version of this interface. */
#define OBJECT_MODULE_SYMBOL "feederd_objects_1"

/* If one of Arrow's readers fails because a fetch did, this comes before the fetch's own words. */
#define OBJECT_FETCH_FAILED "cannot fetch from the store: "

enum {
    OBJECT_CONNECTIONS = 32,        /* the most requests that are under way at once */
    OBJECT_RANGE_BYTES = 4 << 20,   /* the most that one request fetches */
    OBJECT_WINDOW_BYTES = 64 << 20, /* how far the fetching of an object is ahead of its reader */
};

/* Why a call failed. */
struct object_fault {
    bool is_absent;  /* there is no such object or prefix */
    char text[2048]; /* in Arrow's words */
};

struct object_headers {
    uint64_t size_bytes;
    char etag[256];
    char written[256]; /* the time and the number of this version, as far as the store has them */
};

/* Receives a name below the listed prefix. A folder's ends in a slash. False stops the listing. */
typedef bool object_entry_fn(void *context, const char *name, uint64_t size_bytes);

struct object_module {
    bool (*describe)(const char *url, struct object_headers *headers, struct object_fault *fault);
    bool (*list)(const char *url, bool is_recursive, object_entry_fn *take, void *context,
                 struct object_fault *fault);

    /* Starts to fetch a range in the background, or returns NULL. */
    void *(*start_fetch)(const char *url, uint64_t object_bytes, uint64_t offset, size_t size,
                         struct object_fault *fault);
    /* Waits for all bytes of the range, which last until end_fetch, or returns NULL. */
    const char *(*await_fetch)(void *fetch, struct object_fault *fault);
    void (*end_fetch)(void *fetch);

    /* Makes the first size bytes of a file the object's content, all at once or not at all. */
    bool (*put)(const char *url, int fd, uint64_t size, struct object_fault *fault);
};
