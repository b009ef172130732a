/* module_stores: the loadable module's connections to object stores. This header is C++, and only
 * the module's own files include it. Any thread may call these functions. */
#pragma once
#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/util/cancel.h>
#include <arrow/util/future.h>

#include "source/io/objects/object_module.h"

/* What a URL stands for in Arrow. */
struct StorePath {
    std::shared_ptr<arrow::fs::FileSystem> files;
    std::string path;
};

/* The first call for a bucket makes its file system, which lasts until the process exits. */
arrow::Result<StorePath> find_store(const std::string &url);

/* A range that is fetched on one of Arrow's threads. It is given up if it ends before its turn. */
class Fetch {
  public:
    Fetch(const StorePath &object, int64_t object_bytes, int64_t offset, int64_t size);
    Fetch(const Fetch &) = delete;
    Fetch &operator=(const Fetch &) = delete;
    ~Fetch();

    /* Waits for all of the bytes. */
    const arrow::Result<std::shared_ptr<arrow::Buffer>> &await() const;

  private:
    arrow::StopSource stop_;
    arrow::Future<std::shared_ptr<arrow::Buffer>> bytes_;
};
