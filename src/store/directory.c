#include "store/directory.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "store/layout.h"

static const char *digest_text_of(const json_t *entry) {
    const char *text = json_string_value(json_array_get(entry, STORE_ENTRY_DIGEST));
    bool is_hex = text && strspn(text, "0123456789abcdef") == 2 * sizeof(struct digest);
    return is_hex ? text : NULL;
}

static struct digest digest_of_entry(const json_t *entry) {
    const char *text = digest_text_of(entry);
    assert(text);
    struct digest digest;
    for (size_t i = 0; i < sizeof digest.bytes; i++) {
        char digits[] = {text[2 * i], text[2 * i + 1], '\0'};
        digest.bytes[i] = (unsigned char)strtoul(digits, NULL, 16);
    }
    return digest;
}

/* Negative if it is no number. */
static json_int_t number_in(const json_t *entry, size_t field) {
    const json_t *number = json_array_get(entry, field);
    return json_is_integer(number) ? json_integer_value(number) : -1;
}

struct digest directory_fingerprint(json_t *arrays, enum store_role role, const char *kind) {
    assert(role == STORE_CANONICAL || role == STORE_INFER);
    struct digest fingerprint = {0};
    const char *name;
    json_t *entry;
    json_object_foreach (arrays, name, entry) {
        if (number_in(entry, STORE_ENTRY_ROLE) != role) continue;
        struct digest digest = digest_of_entry(entry);
        digest_chain(&fingerprint, name, strlen(name));
        digest_chain(&fingerprint, &digest, sizeof digest);
    }
    digest_chain(&fingerprint, kind, strlen(kind));
    return fingerprint;
}

/* Whether the entry is whole, and its array lies from earliest on and before end. */
static bool is_sound(const json_t *entry, uint64_t earliest, uint64_t end) {
    uint64_t offset = (uint64_t)number_in(entry, STORE_ENTRY_OFFSET);
    uint64_t size = (uint64_t)number_in(entry, STORE_ENTRY_SIZE);
    uint64_t role = (uint64_t)number_in(entry, STORE_ENTRY_ROLE);
    bool is_in_place = offset >= earliest && offset <= end && size <= end - offset;
    return is_in_place && offset % STORE_ALIGNMENT == 0 && role < STORE_ROLES &&
           digest_text_of(entry);
}

int store_check_directory(const store_t *store, struct error *err) {
    struct store_contents contents = store_contents(store);
    if (!json_object_size(contents.arrays)) return error_set(err, -EBADMSG, "it has no arrays");
    uint64_t earliest = sizeof(struct store_header);
    const char *name;
    json_t *entry;
    json_object_foreach (contents.arrays, name, entry) {
        if (!is_sound(entry, earliest, contents.end))
            return error_set(err, -EBADMSG, "its directory is wrong about the array %s",
                             excerpt(span_of(name)).text);
        earliest = (uint64_t)number_in(entry, STORE_ENTRY_OFFSET) +
                   (uint64_t)number_in(entry, STORE_ENTRY_SIZE);
    }
    return 0;
}

struct digest store_fingerprint(const store_t *store, enum store_role role, const char *kind) {
    return directory_fingerprint(store_contents(store).arrays, role, kind);
}
