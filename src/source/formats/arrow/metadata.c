#include "source/formats/arrow/metadata.h"

#include <string.h>

static int32_t take_int32(const char **at) {
    int32_t value;
    memcpy(&value, *at, sizeof value);
    *at += sizeof value;
    return value;
}

static struct span take_sized_text(const char **at) {
    size_t size = (size_t)take_int32(at);
    struct span text = {*at, size};
    *at += size;
    return text;
}

struct span arrow_metadata(const struct ArrowSchema *schema, const char *key) {
    /* The metadata is a count of pairs, and then each key and each value after its size. */
    const char *at = schema->metadata;
    int32_t pairs = at ? take_int32(&at) : 0;
    for (int32_t i = 0; i < pairs; i++) {
        struct span name = take_sized_text(&at);
        struct span value = take_sized_text(&at);
        if (span_spells(name, key)) return value;
    }
    return span_of("");
}

json_t *arrow_frame_index_names(const struct ArrowSchema *schema) {
    /* Only this member is parsed. The others hold whatever is in df.attrs, such as a NaN, which is
     * not valid JSON. */
    static const char key[] = "\"index_columns\":";
    struct span pandas = arrow_metadata(schema, "pandas");
    const char *found = memmem(pandas.data, pandas.size, key, strlen(key));
    if (!found) return NULL;
    const char *value = found + strlen(key);
    return json_loadb(value, pandas.size - (size_t)(value - pandas.data), JSON_DISABLE_EOF_CHECK,
                      NULL);
}
