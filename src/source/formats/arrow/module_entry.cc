/* The loadable module's functions, which module.h describes, and the flattening of structs. */
#include <arrow/array/array_nested.h>
#include <arrow/c/bridge.h>
#include <arrow/type.h>
#include <arrow/util/thread_pool.h>

#include <cstdio>

#include "source/formats/arrow/module_file.h"

namespace {

using arrow::RecordBatch;

/* A field, and where it lies among the structs. */
struct FlatField {
    std::shared_ptr<arrow::Field> field; /* under its whole name */
    std::vector<int> path;
};

struct OpenFile {
    std::unique_ptr<ModuleFile> file;
    std::vector<FlatField> fields;
};

/* Runs work, and turns an exception into false and a cause, since none may cross into C. */
template <typename Work> bool attempt(arrow_words *cause, Work work) {
    try {
        work();
        return true;
    } catch (const std::exception &failure) {
        std::snprintf(cause->text, sizeof cause->text, "%s", failure.what());
        return false;
    }
}

void flatten(const arrow::FieldVector &fields, const std::string &prefix, std::vector<int> path,
             bool lists_structs, std::vector<FlatField> &flat) {
    path.push_back(0);
    for (const auto &field : fields) {
        std::string name = prefix + field->name();
        bool is_struct = field->type()->id() == arrow::Type::STRUCT;
        if (!is_struct || lists_structs)
            flat.push_back({field->WithName(name)->WithNullable(true), path});
        if (is_struct) flatten(field->type()->fields(), name + ".", path, lists_structs, flat);
        path.back()++;
    }
}

std::shared_ptr<arrow::Schema> schema_of(const std::vector<FlatField> &flat) {
    arrow::FieldVector fields;
    fields.reserve(flat.size());
    for (const auto &each : flat) fields.push_back(each.field);
    return arrow::schema(fields);
}

/* Gives some of the flat fields of another reader's batches. */
class FlatReader : public arrow::RecordBatchReader {
  public:
    FlatReader(std::shared_ptr<arrow::RecordBatchReader> batches,
               std::vector<std::vector<int>> paths)
        : batches_(std::move(batches)), paths_(std::move(paths)) {
        arrow::FieldVector fields;
        for (const auto &path : paths_) {
            PARQUET_ASSIGN_OR_THROW(auto field, arrow::FieldPath(path).Get(*batches_->schema()));
            fields.push_back(field->WithNullable(true));
        }
        schema_ = arrow::schema(fields);
    }

    std::shared_ptr<arrow::Schema> schema() const override {
        return schema_;
    }

    arrow::Status ReadNext(std::shared_ptr<RecordBatch> *batch) override {
        ARROW_RETURN_NOT_OK(batches_->ReadNext(batch));
        if (!*batch) return arrow::Status::OK();
        arrow::ArrayVector columns;
        for (const auto &path : paths_) {
            /* A member is null wherever a struct above it is. */
            ARROW_ASSIGN_OR_RAISE(auto column, arrow::FieldPath(path).GetFlattened(**batch));
            columns.push_back(column);
        }
        *batch = RecordBatch::Make(schema_, (*batch)->num_rows(), columns);
        return arrow::Status::OK();
    }

  private:
    std::shared_ptr<arrow::RecordBatchReader> batches_;
    std::vector<std::vector<int>> paths_;
    std::shared_ptr<arrow::Schema> schema_;
};

/* open gives the ModuleFile. */
template <typename Open>
void *open_flat(arrow_options options, arrow_contents *contents, arrow_words *cause, Open open) {
    std::unique_ptr<OpenFile> opened;
    *contents = {};
    bool succeeded = attempt(cause, [&] {
        opened = std::make_unique<OpenFile>();
        opened->file = open();
        auto nested = opened->file->schema();
        flatten(nested->fields(), "", {}, options.lists_structs, opened->fields);
        if (opened->fields.empty()) contents->is_empty = true;
        auto flat = schema_of(opened->fields)->WithMetadata(nested->metadata());
        PARQUET_THROW_NOT_OK(arrow::ExportSchema(*flat, &contents->schema));
    });
    return succeeded ? opened.release() : nullptr;
}

void *open_file(arrow_container container, const void *data, size_t size, arrow_options options,
                arrow_contents *contents, arrow_words *cause) {
    return open_flat(options, contents, cause, [&] {
        auto bytes = std::make_shared<arrow::Buffer>(static_cast<const uint8_t *>(data), size);
        return container == CONTAINER_PARQUET
                   ? open_parquet(bytes, options.has_long_rows, *contents)
                   : open_ipc(container, bytes, *contents);
    });
}

void *open_object(const char *url, size_t size, arrow_options options, arrow_contents *contents,
                  arrow_words *cause) {
    return open_flat(options, contents, cause, [&] {
        return open_parquet_object(url, static_cast<int64_t>(size), options.has_long_rows,
                                   *contents);
    });
}

void name_type(void *file, int field, arrow_words *name) {
    attempt(name, [&] {
        auto type = static_cast<OpenFile *>(file)->fields.at(field).field->type();
        std::snprintf(name->text, sizeof name->text, "%s", type->ToString().c_str());
    });
}

bool read_fields(void *file, const int *fields, size_t count, size_t threads,
                 ArrowArrayStream *stream, arrow_words *cause) {
    return attempt(cause, [&] {
        auto *opened = static_cast<OpenFile *>(file);
        std::vector<int> outermost;
        std::vector<std::vector<int>> paths; /* which start among those fields alone */
        for (size_t i = 0; i < count; i++) {
            std::vector<int> path = opened->fields.at(fields[i]).path;
            if (outermost.empty() || outermost.back() != path[0]) outermost.push_back(path[0]);
            path[0] = static_cast<int>(outermost.size() - 1);
            paths.push_back(path);
        }
        PARQUET_THROW_NOT_OK(arrow::SetCpuThreadPoolCapacity(static_cast<int>(threads)));
        /* Two threads are busy already: one decodes a batch while the other parses the last. */
        auto batches = opened->file->read(outermost, threads > 2);
        auto flat = std::make_shared<FlatReader>(batches, paths);
        PARQUET_THROW_NOT_OK(arrow::ExportRecordBatchReader(flat, stream));
    });
}

void close_file(void *file) {
    delete static_cast<OpenFile *>(file);
}

} // namespace

extern "C" __attribute__((visibility("default")))
const arrow_module feederd_arrow_4 = {.open = open_file,
                                      .open_object = open_object,
                                      .name_type = name_type,
                                      .read = read_fields,
                                      .close = close_file};
