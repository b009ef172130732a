#include "ctl/stream_table.h"

#include "base/array.h"
#include "ctl/command.h"

enum form { COUNT, OUT_OF, PERCENT, MEBIBYTES, TRANSPORT };

enum { HEADING_LINES = 2 };

/* These are aligned to the right. The client's name follows them. */
static const struct column {
    const char *heading[HEADING_LINES];
    enum form form;
    const char *member;
    const char *total; /* the member that follows the slash, for OUT_OF */
} columns[] = {
    {{"", "RANK"}, OUT_OF, .member = "rank", .total = "world_size"},
    {{"", "BATCH"}, COUNT, .member = "batch_size"},
    {{"", "EPOCH"}, COUNT, .member = "epoch"},
    {{"", "POSITION"}, COUNT, .member = "position"},
    {{"", "SAMPLES/S"}, COUNT, .member = "samples_per_second"},
    {{"", "RING"}, OUT_OF, .member = "ring_ready", .total = "ring_slots"},
    {{"TRAINER", "WAITS"}, PERCENT, .member = "trainer_wait_share"},
    {{"RING", "WAITS"}, PERCENT, .member = "ring_wait_share"},
    {{"", "VIA"}, TRANSPORT, .member = "transport"},
    {{"", "MiB"}, MEBIBYTES, .member = "memory_bytes"},
};

struct cell {
    char text[48];
};

static struct cell cell_of(const struct column *column, const json_t *stream) {
    struct cell cell = {""};
    double number = command_number_in(stream, column->member);
    switch (column->form) {
    case COUNT: snprintf(cell.text, sizeof cell.text, "%.0f", number); break;
    case OUT_OF:
        snprintf(cell.text, sizeof cell.text, "%.0f/%.0f", number,
                 command_number_in(stream, column->total));
        break;
    case PERCENT: snprintf(cell.text, sizeof cell.text, "%.0f%%", 100 * number); break;
    case MEBIBYTES: /* which an older daemon does not report */
        if (number > 0) snprintf(cell.text, sizeof cell.text, "%.1f", number / (1 << 20));
        break;
    case TRANSPORT: /* a daemon that does not say has only the socket */
        snprintf(cell.text, sizeof cell.text, "%s",
                 strcmp(command_text_in(stream, column->member), "shm") == 0 ? "shm" : "socket");
        break;
    }
    return cell;
}

static int width_of(const struct column *column, const json_t *const *streams, size_t count) {
    size_t width = MAX(strlen(column->heading[0]), strlen(column->heading[1]));
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(cell_of(column, streams[i]).text);
        width = MAX(width, length);
    }
    return (int)width;
}

void stream_table_print(FILE *out, const json_t *const *streams, size_t count) {
    int widths[COUNT_OF(columns)];
    for (size_t c = 0; c < COUNT_OF(columns); c++)
        widths[c] = width_of(&columns[c], streams, count);

    for (size_t line = 0; line < HEADING_LINES; line++) {
        for (size_t c = 0; c < COUNT_OF(columns); c++)
            fprintf(out, "%*s ", widths[c], columns[c].heading[line]);
        fputs(line == HEADING_LINES - 1 ? "CLIENT\n" : "\n", out);
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t c = 0; c < COUNT_OF(columns); c++)
            fprintf(out, "%*s ", widths[c], cell_of(&columns[c], streams[i]).text);
        fprintf(out, "%s\n", excerpt(span_of(command_text_in(streams[i], "client"))).text);
    }
}
