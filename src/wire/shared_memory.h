/* shared_memory: what the daemon and libfeeder must agree on to share a ring. See "Shared memory"
 * in docs/protocol.md. */
#pragma once
#include <stdatomic.h>
#include <stdint.h>

/* The socket that hands over the memory has the path of the ipc endpoint, with this added. */
#define HANDOVER_SUFFIX ".shm"

enum { HANDOVER_SECRET_LENGTH = 32 }; /* in characters */

/* The start of the memory. The daemon only writes it. */
struct shared_header {
    /* A bundle is valid only while this has the value that its data message gave. It changes when
     * the daemon recalls the slots that it has lent, and becomes 0 when the stream is closed. */
    _Atomic uint64_t generation;
    /* This changes when a slot's pages are freed, which matters to a client that has pinned them.
     */
    _Atomic uint64_t page_version;
};
