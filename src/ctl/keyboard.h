/* keyboard: waits for the key q, on a terminal's standard input. The terminal gets its settings
 * back however the program ends, short of SIGKILL. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Returns true as soon as q is pressed, or false after this time. Without a terminal, or in the
 * background, it only sleeps. */
bool keyboard_wait_for_quit(int64_t ms);
