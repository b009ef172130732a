/* llmc: the format of llm.c's token files. A header of 256 int32 starts with a magic number, a
 * version and the number of tokens. Nothing says where documents end. */
#include "source/formats/tokens/token_file.h"
#include "source/io/decompressor.h"

enum { VERSION_AT = 4, COUNT_AT = 8, HEADER_BYTES = 1024 };

static const struct {
    uint32_t magic, version;
    size_t token_bytes;
} layouts[] = {{20240520, 1, 2}, {20240801, 7, 4}};

static int start(struct reader *reader, struct error *err) {
    TRY(token_file_new(reader, err));
    struct token_file *file = reader->state;
    const char *header = reader->pending.data;
    if (reader->pending.size < HEADER_BYTES)
        return error_set(err, -EBADMSG, "it is shorter than llm.c's header; " DAMAGE_REMEDY);
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (token_load(header, 4) == layouts[i].magic &&
            token_load(header + VERSION_AT, 4) == layouts[i].version)
            file->type.bytes = layouts[i].token_bytes;
    if (!file->type.bytes)
        return error_set(err, -EBADMSG,
                         "it lacks the magic number and version of llm.c's token files; if it has "
                         "no header, set format: raw and 'dtype', and " DAMAGE_REMEDY);
    file->described_by = "its header";
    file->count = token_load(header + COUNT_AT, 4);
    return token_file_begin(reader, HEADER_BYTES, err);
}

const struct reader_format llmc_format = {
    .name = "llmc",
    .content_types = (const char *const[]){"llm.c", NULL},
    /* The two magic numbers of the layouts. */
    .magics = (const struct span[]){FORMAT_MAGIC("\x88\xD8\x34\x01"),
                                    FORMAT_MAGIC("\xA1\xD9\x34\x01"),
                                    {0}},
    .record_noun = "document",
    .has_token_ids = true,
    .start = start,
    .cut = token_file_cut,
    .parse = token_file_parse,
    .finish = token_file_finish,
};
