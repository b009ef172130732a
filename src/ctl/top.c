/* top: prints the status every second. On a terminal, each frame replaces the last. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/clock.h"
#include "ctl/keyboard.h"
#include "ctl/status.h"

enum { FRAME_MS = 1000 };

/* ANSI escape sequences. */
#define CURSOR_HOME "\033[H"
#define WRAPPING_OFF "\033[?7l"
#define WRAPPING_ON "\033[?7h"
#define CLEAR_LINE "\033[K"
#define CLEAR_BELOW "\033[J"

/* The bytes of text that go on one row of the screen: up to a line's end, or else up to the last
 * space that fits, or else as many as fit. */
static size_t row_size(const char *text, size_t screen_columns) {
    size_t size = 0;
    size_t columns = 0;
    size_t word_start = 0;
    while (text[size] && text[size] != '\n') {
        utf8proc_int32_t character;
        utf8proc_ssize_t bytes =
            utf8proc_iterate((const utf8proc_uint8_t *)text + size, -1, &character);
        columns += bytes > 0 ? (size_t)utf8proc_charwidth(character) : 1;
        if (columns > screen_columns && size > 0) return word_start ? word_start : size;
        if (text[size] == ' ') word_start = size + 1;
        size += bytes > 0 ? (size_t)bytes : 1;
    }
    return size;
}

/* Prints text over the previous frame. Long lines are wrapped here, and not by the terminal, to
 * know when the screen is full. Clearing each row just before it is written avoids flicker. */
static void draw(FILE *terminal, const char *text) {
    struct winsize window = {0};
    ioctl(fileno(terminal), TIOCGWINSZ, &window);
    size_t columns = window.ws_col ? window.ws_col : SIZE_MAX;
    size_t rows = window.ws_row > 1 ? window.ws_row - 1U : SIZE_MAX; /* one is for the cursor */

    fputs(CURSOR_HOME WRAPPING_OFF, terminal);
    for (size_t row = 0; row < rows && *text; row++) {
        size_t size = row_size(text, columns);
        fprintf(terminal, CLEAR_LINE "%.*s\n", (int)size, text);
        text += size;
        if (*text == '\n') text++;
    }
    fputs(CLEAR_BELOW, terminal);
    const char *footer = "(feederctl status shows the rest)";
    if (*text) fprintf(terminal, "%.*s\r", (int)row_size(footer, columns), footer);
    fputs(WRAPPING_ON, terminal);
}

static void print_frame(FILE *terminal, const json_t *status) {
    char *text = NULL;
    size_t size = 0;
    FILE *frame = open_memstream(&text, &size);
    if (!frame) return;
    status_print(frame, status);
    if (fclose(frame) == 0) draw(terminal, text);
    free(text);
}

int command_top(const struct invocation *call, struct error *err) {
    static const struct option_spec frames_option = {
        .name = "frames", .type = OPTION_INT, .min = 1, .max = INT64_MAX};
    int64_t frames_left = 0;
    TRY(command_read_option(call, frames_option, &frames_left, err));
    bool terminal = isatty(STDOUT_FILENO);
    if (frames_left == OPTION_UNSET) frames_left = terminal ? INT64_MAX : 1;
    for (;;) {
        TRY(status_show(call, terminal ? print_frame : status_print, err));
        frames_left--;
        if (frames_left == 0) return 0;
        if (fflush(stdout) != 0) return 0; /* main reports the failed write */
        if (!terminal)
            clock_sleep_ms(FRAME_MS);
        else if (keyboard_wait_for_quit(FRAME_MS))
            return 0;
    }
}
