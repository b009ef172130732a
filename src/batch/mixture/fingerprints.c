#include "batch/mixture/fingerprints.h"

enum { DIGITS = sizeof(struct digest_text) - 1 };

json_t *fingerprints_join(struct version *const *versions, size_t count) {
    struct array text = {0};
    struct error err;
    int rc = 0;
    for (size_t i = 0; i < count; i++) {
        const char *const pieces[] = {i ? "," : "", versions[i]->name, "=",
                                      versions[i]->fingerprint};
        for (size_t j = 0; !rc && j < COUNT_OF(pieces); j++)
            rc = array_append(&text, pieces[j], strlen(pieces[j]), &err);
    }
    json_t *joined = rc ? NULL : json_stringn(text.data, text.size);
    array_free(&text);
    return joined;
}

/* A name may itself have commas and equals signs. */
static const char *end_of_name(const char *entry) {
    for (const char *at = strchr(entry, '='); at; at = strchr(at + 1, '=')) {
        size_t digits = strspn(at + 1, "0123456789abcdef");
        if (digits == DIGITS && (at[1 + DIGITS] == ',' || !at[1 + DIGITS])) return at;
    }
    return NULL;
}

json_t *fingerprints_split(const char *text) {
    json_t *by_name = json_object();
    for (const char *end = end_of_name(text); end; end = end_of_name(text)) {
        json_t *fingerprint = json_stringn(end + 1, DIGITS);
        if (json_object_setn_new(by_name, text, (size_t)(end - text), fingerprint) < 0) {
            json_decref(by_name);
            return NULL;
        }
        text = end + 1 + DIGITS;
        text += *text == ',';
    }
    return by_name;
}
