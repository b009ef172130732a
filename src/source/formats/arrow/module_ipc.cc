/* The loadable module's reader of Arrow's own formats: IPC streams, and IPC files, which Feather
 * is. */
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/byte_size.h>

#include <algorithm>

#include "source/formats/arrow/module_file.h"

namespace {

using arrow::RecordBatch;
using arrow::RecordBatchReader;

/* Checks the batches of another reader, whose offsets come straight from the file, and cuts them
 * into small ones. A whole table is often written as one batch. */
class SlicingReader : public RecordBatchReader {
  public:
    explicit SlicingReader(std::shared_ptr<RecordBatchReader> batches)
        : batches_(std::move(batches)) {}

    std::shared_ptr<arrow::Schema> schema() const override {
        return batches_->schema();
    }

    arrow::Status ReadNext(std::shared_ptr<RecordBatch> *slice) override {
        *slice = nullptr;
        while (!batch_ || next_row_ == batch_->num_rows()) {
            ARROW_RETURN_NOT_OK(batches_->ReadNext(&batch_));
            if (!batch_) return arrow::Status::OK();
            ARROW_RETURN_NOT_OK(batch_->ValidateFull());
            next_row_ = 0;
            constexpr int64_t usual_value_bytes = 4;
            int64_t values = arrow::util::TotalBufferSize(*batch_) / usual_value_bytes;
            int64_t row_values = values / std::max<int64_t>(batch_->num_rows(), 1);
            slice_rows_ = values_per_batch / std::clamp<int64_t>(row_values, 1, values_per_batch);
        }
        *slice = batch_->Slice(next_row_, slice_rows_);
        next_row_ += (*slice)->num_rows();
        return arrow::Status::OK();
    }

  private:
    std::shared_ptr<RecordBatchReader> batches_;
    std::shared_ptr<RecordBatch> batch_;
    int64_t next_row_ = 0;
    int64_t slice_rows_ = 0;
};

class FileBatches : public RecordBatchReader {
  public:
    explicit FileBatches(std::shared_ptr<arrow::ipc::RecordBatchFileReader> file)
        : file_(std::move(file)) {}

    std::shared_ptr<arrow::Schema> schema() const override {
        return file_->schema();
    }

    arrow::Status ReadNext(std::shared_ptr<RecordBatch> *batch) override {
        *batch = nullptr;
        if (next_ == file_->num_record_batches()) return arrow::Status::OK();
        return file_->ReadRecordBatch(next_++).Value(batch);
    }

  private:
    std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
    int next_ = 0;
};

class IpcFile : public ModuleFile {
  public:
    IpcFile(arrow_container container, std::shared_ptr<arrow::Buffer> bytes)
        : container_(container), bytes_(std::move(bytes)), schema_(open({}, false)->schema()) {}

    std::shared_ptr<arrow::Schema> schema() override {
        return schema_;
    }

    std::shared_ptr<RecordBatchReader> read(const std::vector<int> &fields,
                                            bool use_threads) override {
        return std::make_shared<SlicingReader>(open(fields, use_threads));
    }

  private:
    /* Without any fields, it reads all. */
    std::shared_ptr<RecordBatchReader> open(const std::vector<int> &fields,
                                            bool use_threads) const {
        auto input = std::make_shared<arrow::io::BufferReader>(bytes_);
        auto options = arrow::ipc::IpcReadOptions::Defaults();
        options.included_fields = fields;
        options.use_threads = use_threads;
        options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
        if (container_ == CONTAINER_STREAM) {
            PARQUET_ASSIGN_OR_THROW(auto stream,
                                    arrow::ipc::RecordBatchStreamReader::Open(input, options));
            return stream;
        }
        PARQUET_ASSIGN_OR_THROW(auto file, arrow::ipc::RecordBatchFileReader::Open(input, options));
        return std::make_shared<FileBatches>(file);
    }

    arrow_container container_;
    std::shared_ptr<arrow::Buffer> bytes_;
    std::shared_ptr<arrow::Schema> schema_;
};

/* Steps from message to message, without reading their data. */
void measure_stream(const std::shared_ptr<arrow::Buffer> &bytes, arrow_contents &contents) {
    arrow::io::BufferReader input(bytes);
    for (;;) {
        PARQUET_ASSIGN_OR_THROW(int64_t start, input.Tell());
        PARQUET_ASSIGN_OR_THROW(auto message, arrow::ipc::ReadMessage(&input));
        if (!message) {
            PARQUET_ASSIGN_OR_THROW(int64_t end, input.Tell());
            contents.described_bytes = static_cast<size_t>(end);
            contents.is_unfinished = end == start;
            return;
        }
    }
}

} // namespace

std::unique_ptr<ModuleFile> open_ipc(arrow_container container,
                                     const std::shared_ptr<arrow::Buffer> &bytes,
                                     arrow_contents &contents) {
    auto file = std::make_unique<IpcFile>(container, bytes);
    if (container == CONTAINER_STREAM) measure_stream(bytes, contents);
    std::shared_ptr<RecordBatch> first;
    if (file->schema()->num_fields() > 0)
        PARQUET_THROW_NOT_OK(file->read({0}, false)->ReadNext(&first));
    contents.is_empty = !first;
    return file;
}
