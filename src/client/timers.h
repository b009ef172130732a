/* timers: how long a client has been waiting, and when it should therefore repeat its request, try
 * another replica, or give up. docs/multi-node.md states the rules for users.
 *
 * The timers run only during waits. They add up over calls, so that a steady stream of signals
 * cannot keep a client at a dead daemon. A link owns its timers, and only its thread uses them. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* A client leaves a replica after this much silence, or after more if its bundles are large. */
enum { FAILOVER_SECONDS = 2 };

/* Set timeout_seconds, and leave the rest zero. */
struct timers {
    double timeout_seconds;    /* the user's option; INFINITY waits for ever */
    size_t bundle_size;        /* in bytes, of the open stream's largest bundle; 0 without one */
    double unanswered_seconds; /* since any replica sent something other than a refusal */
    double silent_seconds;     /* since the current replica sent anything at all */
    double stalled_seconds;    /* since the current replica sent more than a sign of life */
    double unreminded_seconds; /* since the last reply, or the last reminder that we sent */
    size_t slow_failovers;     /* replicas left since the last bundle, that may only be slow */
    bool is_daemon_busy;       /* it has sent a sign of life, and no prompt answer since */
};

/* The time between two reminders to a silent daemon, which is also the longest single wait. */
double timers_reminder_seconds(const struct timers *timers);

/* Advances all timers by one wait. */
void timers_add_wait(struct timers *timers, double seconds);

/* Records a reply that is only a sign of life, and one that is an answer. */
void timers_note_alive(struct timers *timers);
void timers_note_answer(struct timers *timers);

/* Whether to repeat the request now. After true, the caller must do so. */
bool timers_take_reminder(struct timers *timers, size_t replica_count);

/* Whether to leave the current replica for the next. After true, the caller must do so. */
bool timers_take_failover(struct timers *timers, size_t replica_count);
