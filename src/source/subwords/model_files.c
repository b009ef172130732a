#include "source/subwords/model_files.h"

#include <assert.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/io/file_names.h"
#include "source/io/location.h"
#include "source/io/objects/url.h"

#define TOKENIZER_FILE "tokenizer.json"
#define TEMPLATE_FILE "chat_template.jinja"

enum { MAX_FILE_BYTES = 256 << 20 };

static const char *const names[MODEL_FILES] = {TOKENIZER_FILE, TEMPLATE_FILE,
                                               "tokenizer_config.json", "special_tokens_map.json",
                                               "config.json"};

json_t *model_files_list_names(void) {
    json_t *list = json_array();
    for (size_t i = 0; i < MODEL_FILES; i++) json_array_append_new(list, json_string(names[i]));
    if (json_array_size(list) == MODEL_FILES) return list;
    json_decref(list);
    return NULL;
}

static int read_content(FILE *file, const char *path, struct array *content, struct error *err) {
    struct stat status;
    if (fstat(fileno(file), &status) < 0) return error_system(err, "%s: cannot read it", path);
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES)
        return error_set(err, -EINVAL, "%s: this is no file of up to 256 MiB; check the path",
                         path);
    TRY(array_resize(content, (size_t)status.st_size, err));
    if (content->size && fread(content->data, content->size, 1, file) != 1)
        return error_system(err, "%s: cannot read it", path);
    return 0;
}

static int add_file(struct model_files *files, const char *name, const char *path,
                    struct error *err) {
    assert(files->count < MODEL_FILES);
    FILE *file;
    if (location_is_url(path)) {
        TRY(location_open(&file, path, NULL, err));
    } else {
        file = fopen(path, "re");
        if (!file) return error_system(err, "%s: cannot read it", path);
    }
    files->names[files->count] = name;
    int rc = read_content(file, path, &files->contents[files->count++], err);
    fclose(file);
    return rc;
}

/* Returns 1, or 0 if there is surely no such file. */
static int may_exist(const char *path, struct error *err) {
    if (!location_is_url(path)) return access(path, F_OK) == 0 || errno != ENOENT;
    struct digest stamp;
    int rc = location_stamp(path, &stamp, err);
    if (rc == -ENOENT) return 0;
    return rc < 0 ? rc : 1;
}

static int add_folder(struct model_files *files, const char *folder, bool has_template,
                      struct error *err) {
    for (size_t i = 0; i < MODEL_FILES; i++) {
        char path[PATH_MAX];
        TRY(location_join(path, folder, names[i], err));
        int exists = may_exist(path, err);
        TRY(exists);
        bool is_absent = !exists;
        if (is_absent && strcmp(names[i], TOKENIZER_FILE) == 0)
            return error_set(err, -ENOENT,
                             "it has no " TOKENIZER_FILE "; save_pretrained in Transformers "
                             "writes one");
        if (is_absent || (has_template && strcmp(names[i], TEMPLATE_FILE) == 0)) continue;
        TRY(add_file(files, names[i], path, err));
    }
    return 0;
}

/* Returns 1 for a folder, and 0 for a file. In a store, whatever is no object may be a prefix. */
static int is_folder(const char *path, struct error *err) {
    if (location_is_url(path)) {
        TRY(url_check_root(path, err));
        if (!*file_name_of(path) || strlen(path) == url_root_size(path)) return 1;
        int is_object = may_exist(path, err);
        return is_object < 0 ? is_object : !is_object;
    }
    struct stat status;
    if (stat(path, &status) == 0) return S_ISDIR(status.st_mode);
    return error_set(err, -ENOENT,
                     "%s; name a " TOKENIZER_FILE ", a folder with one, or a model on the "
                     "Hugging Face Hub as hf://ORG/NAME",
                     strerror(errno));
}

int model_files_read(struct model_files *files, const char *tokenizer, const char *chat_template,
                     struct error *err) {
    char path[PATH_MAX];
    if (chat_template) {
        TRY(location_join(path, ".", chat_template, err));
        if (add_file(files, TEMPLATE_FILE, path, err) < 0) {
            error_prefix(err, "chat_template ");
            return err->code;
        }
    }
    TRY(location_join(path, ".", tokenizer, err));
    int names_folder = is_folder(path, err);
    TRY(names_folder);
    if (names_folder) return add_folder(files, path, chat_template, err);
    if (strcmp(file_name_of(path), TOKENIZER_FILE) == 0)
        return add_folder(files, dirname(path), chat_template, err);
    return add_file(files, TOKENIZER_FILE, path, err);
}

void model_files_free(struct model_files *files) {
    for (size_t i = 0; i < files->count; i++) array_free(&files->contents[i]);
}
