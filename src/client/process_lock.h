/* process_lock: the library's one lock. It guards what all streams of a process share: the pins,
 * the resolved names, the silent replicas and the list of connections. It is never held during a
 * wait. */
#pragma once

/* The thread that forks holds the lock across the fork, so a child never inherits it from a thread
 * that the child does not have. */
void process_lock(void);
void process_unlock(void);
