/* The loadable module's functions for object stores, which object_module.h describes. */
#include <arrow/io/interfaces.h>
#include <arrow/util/io_util.h>
#include <arrow/util/key_value_metadata.h>
#include <strings.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "source/formats/arrow/module_stores.h"

namespace {

using arrow::Status;

/* Runs work, and turns a failed status or an exception into false and a fault. */
template <typename Work> bool attempt(object_fault *fault, Work work) {
    *fault = {};
    try {
        Status status = work();
        if (status.ok()) return true;
        fault->is_absent = arrow::internal::ErrnoFromStatus(status) == ENOENT;
        std::snprintf(fault->text, sizeof fault->text, "%s", status.message().c_str());
    } catch (const std::exception &failure) {
        std::snprintf(fault->text, sizeof fault->text, "%s", failure.what());
    }
    return false;
}

/* Each kind of store spells the names in its own case. Gives "" for a header that is missing. */
std::string header(const arrow::KeyValueMetadata *headers, const char *name) {
    for (int64_t i = 0; headers && i < headers->size(); i++)
        if (strcasecmp(headers->key(i).c_str(), name) == 0) return headers->value(i);
    return "";
}

/* A FileInfo has no ETag, but an open file has. Opening it is one HEAD request. */
bool describe(const char *url, object_headers *headers, object_fault *fault) {
    return attempt(fault, [&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(StorePath object, find_store(url));
        ARROW_ASSIGN_OR_RAISE(auto file, object.files->OpenInputFile(object.path));
        ARROW_ASSIGN_OR_RAISE(headers->size_bytes, file->GetSize());
        ARROW_ASSIGN_OR_RAISE(auto all, file->ReadMetadata());
        std::string written;
        for (const char *name : {"Last-Modified", "VersionId", "generation"})
            written += header(all.get(), name) + " ";
        std::snprintf(headers->etag, sizeof headers->etag, "%s", header(all.get(), "ETag").c_str());
        std::snprintf(headers->written, sizeof headers->written, "%s", written.c_str());
        return Status::OK();
    });
}

bool list(const char *url, bool is_recursive, object_entry_fn *take, void *context,
          object_fault *fault) {
    return attempt(fault, [&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(StorePath folder, find_store(url));
        arrow::fs::FileSelector selector;
        selector.base_dir = folder.path;
        selector.recursive = is_recursive;
        ARROW_ASSIGN_OR_RAISE(auto entries, folder.files->GetFileInfo(selector));
        std::string prefix = folder.path + "/";
        for (const auto &entry : entries) {
            bool is_folder = entry.IsDirectory();
            if (is_folder && (is_recursive || !entry.path().starts_with(prefix))) continue;
            if (!entry.path().starts_with(prefix))
                return Status::IOError("it listed '", entry.path(), "', which was not asked for");
            std::string name = entry.path().substr(prefix.size()) + (is_folder ? "/" : "");
            if (!take(context, name.c_str(), is_folder ? 0 : entry.size())) break;
        }
        return Status::OK();
    });
}

void *start_fetch(const char *url, uint64_t object_bytes, uint64_t offset, size_t size,
                  object_fault *fault) {
    Fetch *fetch = nullptr;
    attempt(fault, [&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(StorePath object, find_store(url));
        fetch = new Fetch(object, static_cast<int64_t>(object_bytes), static_cast<int64_t>(offset),
                          static_cast<int64_t>(size));
        return Status::OK();
    });
    return fetch;
}

const char *await_fetch(void *fetch, object_fault *fault) {
    const char *bytes = nullptr;
    attempt(fault, [&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(auto buffer, static_cast<Fetch *>(fetch)->await());
        bytes = buffer->data_as<char>();
        return Status::OK();
    });
    return bytes;
}

void end_fetch(void *fetch) {
    delete static_cast<Fetch *>(fetch);
}

Status upload(int fd, int64_t size, arrow::io::OutputStream &stream) {
    constexpr int64_t piece_bytes = 10 << 20; /* the size of Arrow's parts */
    constexpr int64_t pieces_at_once = 8;
    std::vector<char> piece(std::min(piece_bytes, size));
    for (int64_t offset = 0, pieces = 1; offset < size; pieces++) {
        ssize_t got = pread(fd, piece.data(), std::min(piece_bytes, size - offset), offset);
        if (got <= 0)
            return Status::IOError("cannot read the file to upload: ",
                                   got < 0 ? std::strerror(errno) : "it has become shorter");
        ARROW_RETURN_NOT_OK(stream.Write(piece.data(), got));
        offset += got;
        /* Arrow would otherwise queue the whole file in memory. */
        if (pieces % pieces_at_once == 0) ARROW_RETURN_NOT_OK(stream.Flush());
    }
    ARROW_RETURN_NOT_OK(stream.Flush()); /* after a failed Close, Abort would do nothing */
    return stream.Close();
}

/* Destroying a stream that is still open would close it, and so publish a part of the file. So one
 * that has failed is kept for ever. */
void abandon(std::shared_ptr<arrow::io::OutputStream> stream) {
    static std::mutex lock;
    static auto *abandoned = new std::vector<std::shared_ptr<arrow::io::OutputStream>>();
    const std::lock_guard<std::mutex> guard(lock);
    abandoned->push_back(std::move(stream));
}

bool put(const char *url, int fd, uint64_t size, object_fault *fault) {
    std::shared_ptr<arrow::io::OutputStream> stream;
    bool succeeded = attempt(fault, [&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(StorePath object, find_store(url));
        ARROW_ASSIGN_OR_RAISE(stream, object.files->OpenOutputStream(object.path));
        Status status = upload(fd, static_cast<int64_t>(size), *stream);
        /* This frees the parts in S3. For other stores, Arrow's Abort is the same as Close. */
        if (!status.ok() && object.files->type_name() == "s3") ARROW_UNUSED(stream->Abort());
        return status;
    });
    if (!succeeded && stream) abandon(stream);
    return succeeded;
}

} // namespace

extern "C" __attribute__((visibility("default"))) const object_module feederd_objects_1 = {
    .describe = describe,
    .list = list,
    .start_fetch = start_fetch,
    .await_fetch = await_fetch,
    .end_fetch = end_fetch,
    .put = put,
};
