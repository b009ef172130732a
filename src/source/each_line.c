#include "source/each_line.h"

#include <inttypes.h>

#include "source/formats/lines.h"

static int read_chunk(struct reader *reader, const struct chunk *chunk, each_line_fn *take,
                      void *context, struct error *err) {
    char *start = chunk->bytes.data;
    char *end = start + chunk->bytes.size;
    for (char *at = start; at < end; at = line_next(at, end)) {
        struct span line = span_trim((struct span){at, line_size(at)});
        if (!text_valid(line))
            return error_set(err, -EINVAL, "this line is not valid UTF-8; " ENCODING_REMEDY);
        if (!lines_is_blank(reader, at)) TRY(take(context, line, err));
        reader->line++;
    }
    return 0;
}

/* After a failure, reader->line is the line at fault. */
static int read_file(struct reader *reader, struct chunk *chunk, each_line_fn *take, void *context,
                     struct error *err) {
    TRY(reader_open(reader, err));
    TRY(lines_skip_rows(reader, err));
    TRY(lines_skip_blank(reader, err));
    int more;
    while ((more = lines_cut(reader, chunk, err)) > 0)
        TRY(read_chunk(reader, chunk, take, context, err));
    reader->line += chunk->error_line;
    return more;
}

int each_line(const struct source_files *files, const struct source_settings *settings,
              each_line_fn *take, void *context, struct error *err) {
    struct source_settings only_encoding = {.encoding = settings->encoding};
    struct source_request request = {.settings = &only_encoding};
    for (size_t i = 0; i < files->count; i++) {
        struct reader reader = {.request = &request, .file = &files->items[i], .line = 1};
        struct chunk chunk = {0};
        int rc = read_file(&reader, &chunk, take, context, err);
        if (rc < 0) error_prefix(err, "%s:%" PRIu64 ": ", reader.file->path, reader.line);
        reader_close(&reader);
        array_free(&chunk.bytes);
        if (rc < 0) return rc;
    }
    return 0;
}
