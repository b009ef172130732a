#include "ctl/keyboard.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

/* Written once, before anything that reads it is installed. */
static struct termios original_settings;
static bool has_original_settings;

/* A job in the background is stopped if it touches its controlling terminal. */
static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void restore_settings(void) {
    if (!is_in_background()) tcsetattr(STDIN_FILENO, TCSANOW, &original_settings);
}

static void on_ending_signal(int signal_number) {
    restore_settings();
    raise(signal_number); /* which now has its default action */
}

static bool save_settings(void) {
    if (has_original_settings) return true;
    if (tcgetattr(STDIN_FILENO, &original_settings) < 0 || atexit(restore_settings) != 0)
        return false;
    has_original_settings = true;
    struct sigaction action = {.sa_handler = on_ending_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaction(ending_signals[i], &action, NULL);
    return true;
}

/* Makes keys arrive at once, and unseen. A shell undoes that at Ctrl-Z, so call it for each wait.
 */
static bool take_keys(void) {
    if (is_in_background() || !save_settings()) return false;
    struct termios settings = original_settings;
    settings.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    settings.c_cc[VTIME] = 0;
    return tcsetattr(STDIN_FILENO, TCSANOW, &settings) == 0;
}

bool keyboard_wait_for_quit(int64_t ms) {
    double deadline = clock_seconds() + (double)ms / 1000;
    struct pollfd input = {.fd = take_keys() ? STDIN_FILENO : -1, .events = POLLIN};
    while (true) {
        int ms_left = (int)((deadline - clock_seconds()) * 1000);
        if (ms_left <= 0 || poll(&input, 1, ms_left) <= 0) return false;
        char key;
        if (read(input.fd, &key, 1) != 1)
            input.fd = -1; /* which poll ignores */
        else if (key == 'q' || key == 'Q')
            return true;
    }
}
