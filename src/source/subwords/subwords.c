#include "source/subwords/subwords.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "source/subwords/helper.h"
#include "source/subwords/model_files.h"

#define HUB_PREFIX "hf://"

struct subwords {
    const char *name;
    const char *python;
    struct report *report;
    struct model_files files;
    struct subwords_vocabulary vocabulary;

    pthread_mutex_t lock;         /* guards the fields below; never held while a helper works */
    helper_t *idle[THREAD_LIMIT]; /* these have loaded the files */
    size_t idle_count;
};

static int name_culprit(const subwords_t *subwords, int rc, struct error *err) {
    if (rc < 0) error_prefix(err, "tokenizer %s: ", subwords->name);
    return rc;
}

static int fetch_and_read(subwords_t *subwords, struct subwords_keys keys, struct error *err) {
    report_progress(subwords->report, "fetching the tokenizer", -1);
    helper_t *helper;
    TRY(helper_start(&helper, subwords->python, err));
    struct helper_request request = {.fields = json_pack("{ssssso}", "op", "fetch", "name",
                                                         keys.tokenizer + strlen(HUB_PREFIX),
                                                         "files", model_files_list_names())};
    json_t *reply;
    struct array payload = {0};
    int rc = helper_ask(helper, request, &reply, &payload, err);
    helper_stop(&helper);
    const char *folder = json_string_value(json_object_get(reply, "folder"));
    if (!rc && !folder) rc = helper_explain_nonsense(err);
    if (!rc) rc = model_files_read(&subwords->files, folder, keys.chat_template, err);
    json_decref(reply);
    array_free(&payload);
    return rc;
}

int subwords_open(subwords_t **out, struct subwords_keys keys, const char *python,
                  struct report *report, struct error *err) {
    subwords_t *subwords = calloc(1, sizeof *subwords);
    *out = subwords;
    if (!subwords) return error_memory(err);
    subwords->name = keys.tokenizer;
    subwords->python = python;
    subwords->report = report;
    pthread_mutex_init(&subwords->lock, NULL);
    int rc = subwords_is_on_hub(keys.tokenizer)
                 ? fetch_and_read(subwords, keys, err)
                 : model_files_read(&subwords->files, keys.tokenizer, keys.chat_template, err);
    if (name_culprit(subwords, rc, err) < 0) subwords_close(out);
    return rc;
}

bool subwords_is_on_hub(const char *tokenizer) {
    return strncmp(tokenizer, HUB_PREFIX, strlen(HUB_PREFIX)) == 0;
}

void subwords_close(subwords_t **handle) {
    subwords_t *subwords = *handle;
    if (!subwords) return;
    for (size_t i = 0; i < subwords->idle_count; i++) helper_stop(&subwords->idle[i]);
    model_files_free(&subwords->files);
    strtab_free(&subwords->vocabulary.tokens);
    free(subwords->vocabulary.numbers);
    array_free(&subwords->vocabulary.leading);
    array_free(&subwords->vocabulary.trailing);
    pthread_mutex_destroy(&subwords->lock);
    free(subwords);
    *handle = NULL;
}

struct digest subwords_digest(const subwords_t *subwords) {
    const struct model_files *files = &subwords->files;
    struct digest digest = {0};
    for (size_t i = 0; i < files->count; i++) {
        digest_chain(&digest, files->names[i], strlen(files->names[i]));
        digest_chain(&digest, files->contents[i].data, files->contents[i].size);
    }
    return digest;
}

static int load_files(helper_t *helper, const struct model_files *files, struct error *err) {
    struct span contents[MODEL_FILES];
    json_t *names = json_array();
    for (size_t i = 0; i < files->count; i++) {
        contents[i] = (struct span){files->contents[i].data, files->contents[i].size};
        json_array_append_new(names, json_string(files->names[i]));
    }
    struct helper_request request = {json_pack("{ssso}", "op", "load", "files", names), contents,
                                     files->count};
    json_t *reply;
    struct array payload = {0};
    int rc = helper_ask(helper, request, &reply, &payload, err);
    json_decref(reply);
    array_free(&payload);
    return rc;
}

/* Takes an idle helper, or else starts one. The caller stops it after a failure. */
static int take_helper(subwords_t *subwords, helper_t **helper, struct error *err) {
    pthread_mutex_lock(&subwords->lock);
    *helper = subwords->idle_count ? subwords->idle[--subwords->idle_count] : NULL;
    pthread_mutex_unlock(&subwords->lock);
    if (*helper) return 0;
    TRY(helper_start(helper, subwords->python, err));
    return load_files(*helper, &subwords->files, err);
}

/* Has a helper answer a request that has only a name and texts. */
static int ask(subwords_t *subwords, const char *name, const struct span *texts, size_t count,
               json_t **reply, struct array *payload, struct error *err) {
    *reply = NULL;
    helper_t *helper;
    int rc = take_helper(subwords, &helper, err);
    if (!rc) {
        struct helper_request request = {json_pack("{ss}", "op", name), texts, count};
        rc = helper_ask(helper, request, reply, payload, err);
    }
    if (rc < 0) {
        helper_stop(&helper);
        return rc;
    }
    pthread_mutex_lock(&subwords->lock);
    assert(subwords->idle_count < THREAD_LIMIT);
    subwords->idle[subwords->idle_count++] = helper;
    pthread_mutex_unlock(&subwords->lock);
    return 0;
}

/* Checks a payload that has count + 1 starts, and then that many items of item_size bytes. */
static int check_runs(const struct array *payload, size_t count, size_t item_size,
                      struct error *err) {
    const uint64_t *starts = payload->data;
    if (!starts || payload->size / sizeof *starts <= count || starts[0] != 0)
        return helper_explain_nonsense(err);
    for (size_t i = 0; i < count; i++)
        if (starts[i + 1] < starts[i]) return helper_explain_nonsense(err);
    size_t items_size = payload->size - (count + 1) * sizeof *starts;
    if (items_size % item_size || items_size / item_size != starts[count])
        return helper_explain_nonsense(err);
    return 0;
}

static int read_tokens(struct subwords_vocabulary *vocabulary, size_t count,
                       const struct array *payload, struct error *err) {
    TRY(check_runs(payload, count, 1, err));
    if (!count || count > STRTAB_LIMIT) return helper_explain_nonsense(err);
    vocabulary->size = (uint32_t)count;
    vocabulary->hash = digest_hex(digest_of(payload->data, payload->size));
    vocabulary->numbers = array_zeroed(count, sizeof *vocabulary->numbers);
    if (!vocabulary->numbers) return error_memory(err);
    const uint64_t *starts = payload->data;
    assert(starts);
    const char *bytes = (const char *)(starts + count + 1);
    for (size_t id = 0; id < count; id++) {
        struct span token = {bytes + starts[id], starts[id + 1] - starts[id]};
        TRY(strtab_intern_one(&vocabulary->tokens, token, &vocabulary->numbers[id], err));
    }
    return 0;
}

static int read_ids(struct array *ids, const json_t *list, struct error *err) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        uint32_t id = (uint32_t)json_integer_value(json_array_get(list, i));
        TRY(array_append(ids, &id, sizeof id, err));
    }
    return 0;
}

static int64_t id_of_role(const json_t *reply, const char *role, int64_t otherwise) {
    const json_t *id = json_object_get(reply, role);
    return json_is_integer(id) ? json_integer_value(id) : otherwise;
}

static int read_vocabulary(struct subwords_vocabulary *vocabulary, const json_t *reply,
                           const struct array *payload, struct error *err) {
    size_t count = (size_t)json_integer_value(json_object_get(reply, "count"));
    TRY(read_tokens(vocabulary, count, payload, err));
    vocabulary->eos_id = id_of_role(reply, "eos_token", NO_TOKEN);
    vocabulary->pad_id = id_of_role(reply, "pad_token", MAX(vocabulary->eos_id, 0));
    vocabulary->unknown_id = id_of_role(reply, "unk_token", NO_TOKEN);
    TRY(read_ids(&vocabulary->leading, json_object_get(reply, "leading"), err));
    return read_ids(&vocabulary->trailing, json_object_get(reply, "trailing"), err);
}

int subwords_describe(subwords_t *subwords, const struct subwords_vocabulary **vocabulary,
                      struct error *err) {
    *vocabulary = &subwords->vocabulary;
    if (subwords->vocabulary.size) return 0;
    json_t *reply;
    struct array payload = {0};
    int rc = ask(subwords, "describe", NULL, 0, &reply, &payload, err);
    if (!rc) rc = read_vocabulary(&subwords->vocabulary, reply, &payload, err);
    json_decref(reply);
    array_free(&payload);
    return name_culprit(subwords, rc, err);
}

void encoded_free(struct encoded *encoded) {
    json_decref(encoded->refused);
    array_free(&encoded->bytes);
    *encoded = (struct encoded){0};
}

/* Points into the payload of a reply, which for chats has a byte for each id after the ids. */
static int read_encoded(struct encoded *encoded, size_t count, bool is_chat, struct error *err) {
    TRY(check_runs(&encoded->bytes, count, sizeof *encoded->ids + is_chat, err));
    encoded->starts = encoded->bytes.data;
    encoded->ids = (const uint32_t *)(encoded->starts + count + 1);
    encoded->is_target = is_chat ? (const bool *)(encoded->ids + encoded->starts[count]) : NULL;
    return 0;
}

int subwords_encode(subwords_t *subwords, const struct span *texts, size_t count,
                    struct encoded *encoded, struct error *err) {
    json_t *reply;
    int rc = ask(subwords, "encode", texts, count, &reply, &encoded->bytes, err);
    json_decref(reply);
    if (!rc) rc = read_encoded(encoded, count, false, err);
    return name_culprit(subwords, rc, err);
}

int subwords_encode_chats(subwords_t *subwords, const struct span *chats, const struct span *tools,
                          size_t count, struct encoded *encoded, struct report *report,
                          struct error *err) {
    struct span *texts = array_zeroed(2 * count, sizeof *texts);
    if (!texts) return error_memory(err);
    memcpy(texts, chats, count * sizeof *texts);
    if (tools) memcpy(texts + count, tools, count * sizeof *texts);
    json_t *reply;
    int rc = ask(subwords, "encode_chats", texts, 2 * count, &reply, &encoded->bytes, err);
    free(texts);
    json_decref(encoded->refused);
    encoded->refused = json_incref(json_object_get(reply, "refused"));
    const json_t *warnings = json_object_get(reply, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *text = json_string_value(json_array_get(warnings, i));
        if (text) report_warn_once(report, text, "%s", text);
    }
    json_decref(reply);
    if (!rc) rc = read_encoded(encoded, count, true, err);
    return name_culprit(subwords, rc, err);
}
