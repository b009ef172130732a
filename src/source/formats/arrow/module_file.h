/* module_file: a file that the loadable module has opened, in any of its containers. This header is
 * C++, and only the module's own files include it. Failures are exceptions. */
#pragma once
#include <arrow/buffer.h>
#include <arrow/c/abi.h>
#include <arrow/record_batch.h>
#include <parquet/exception.h>

#include "source/formats/arrow/module.h"

/* The size that batches aim at, so that each makes a small block. */
constexpr int64_t values_per_batch = 1 << 18;

class ModuleFile {
  public:
    virtual ~ModuleFile() = default;
    virtual std::shared_ptr<arrow::Schema> schema() = 0;
    /* Reads the given fields of that schema, which are in ascending order. */
    virtual std::shared_ptr<arrow::RecordBatchReader> read(const std::vector<int> &fields,
                                                           bool use_threads) = 0;
};

/* These fill in all of the contents but the schema. */
std::unique_ptr<ModuleFile> open_parquet(const std::shared_ptr<arrow::Buffer> &bytes,
                                         bool has_long_rows, arrow_contents &contents);
std::unique_ptr<ModuleFile> open_parquet_object(const std::string &url, int64_t size,
                                                bool has_long_rows, arrow_contents &contents);
std::unique_ptr<ModuleFile> open_ipc(arrow_container container,
                                     const std::shared_ptr<arrow::Buffer> &bytes,
                                     arrow_contents &contents);
