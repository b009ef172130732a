/* read_ahead: asks the disk for the pages that some steps of a stream will read, many at a time.
 *
 * It goes *by rows*, with the pages of just this rank's rows, or *by runs*, with all the samples of
 * those steps in long runs of neighbours. Under a shuffle by blocks, any row may need any block of
 * its window, so the runs are a window ahead of the steps.
 *
 * It runs on any thread, allocates nothing, and changes no batch. */
#pragma once
#include "batch/plan.h"

/* Consecutive steps within one epoch. */
struct read_ahead {
    struct cursor start;
    uint64_t steps;
    bool by_runs;
    bool is_first; /* nothing was read ahead for the steps before */
};

/* Whether the kind can tell where the plan's samples are, and all ranks share one order. The rest
 * needs that. */
bool read_ahead_is_possible(const struct plan *plan);

/* Whether the stream's order has long runs of neighbouring bytes. */
bool read_ahead_has_runs(const struct plan *plan);

/* About how much of the indexes a window of each part takes. It is 0 without shuffle_block. */
double read_ahead_window_bytes(const struct plan *plan);

/* How many steps to read ahead at a time: enough to keep a disk busy, and at least 1. */
uint64_t read_ahead_steps(const struct plan *plan, bool by_runs);

/* The work comes in pieces of a few milliseconds, which several threads may do at once. */
uint64_t read_ahead_piece_count(const struct plan *plan, const struct read_ahead *request);

/* It may wait for the pages that say where others are, but not for those others. */
void read_ahead_piece(const struct plan *plan, const struct read_ahead *request, uint64_t piece);
