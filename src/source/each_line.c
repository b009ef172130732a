#include "source/each_line.h"

#include <inttypes.h>

#include "source/formats/lines.h"

static int read_file(struct reader *reader, struct chunk *chunk, each_line_fn *take, void *context,
                     struct error *err) {
    TRY(input_open(&reader->input, reader->file, reader->request->settings, err));
    TRY(reader_read_more(reader, &reader->line, err));
    TRY(lines_start(reader, err));
    int more;
    while ((more = lines_cut(reader, chunk, err)) > 0) {
        char *at = chunk->bytes.data, *end = at + chunk->bytes.size;
        for (; at < end; at = line_next(at, end), reader->line++) {
            struct span line = span_trim((struct span){at, (size_t)(line_find(at, '\n') - at)});
            if (!text_valid(line))
                return error_set(err, -EINVAL, "this line is not valid UTF-8; " ENCODING_REMEDY);
            if (!lines_blank(reader, at)) TRY(take(context, line, err));
        }
    }
    reader->line += chunk->fault_line;
    return more;
}

int each_line(const struct source_files *files, const struct source_settings *settings,
              each_line_fn *take, void *context, struct error *err) {
    struct source_request request = {.settings =
                                         &(struct source_settings){.encoding = settings->encoding}};
    int rc = 0;
    for (size_t i = 0; !rc && i < files->count; i++) {
        struct reader reader = {&request, &files->items[i], .line = 1};
        struct chunk chunk = {0};
        if ((rc = read_file(&reader, &chunk, take, context, err)) < 0)
            error_prefix(err, "%s:%" PRIu64 ": ", reader.file->path, reader.line);
        input_close(&reader.input);
        array_free(&reader.pending);
        array_free(&chunk.bytes);
    }
    return rc;
}
