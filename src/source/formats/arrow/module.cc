/* The loadable Parquet module. module.h describes its functions. */
#include <arrow/buffer.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/util/thread_pool.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>

#include <algorithm>
#include <cstdio>
#include <numeric>

#include "source/formats/arrow/module.h"

namespace {

using parquet::arrow::FileReader;

constexpr int64_t values_per_batch = 1 << 18;
constexpr int64_t min_batch_rows = 256;

/* A file is the magic, the row groups, the footer, and then the footer's size and the magic. */
constexpr int64_t magic_bytes = 4;
constexpr int64_t trailer_bytes = 8;

/* Runs work, and turns an exception into false and a cause, since none may cross into C. */
template <typename Work> bool attempt(parquet_cause *cause, Work work) {
    try {
        work();
        return true;
    } catch (const std::exception &failure) {
        std::snprintf(cause->text, sizeof cause->text, "%s", failure.what());
        return false;
    }
}

/* The offset at which a column chunk ends, with its page indexes and its Bloom filter. */
int64_t end_offset(const parquet::ColumnChunkMetaData &column) {
    int64_t start = column.data_page_offset();
    if (column.has_dictionary_page() && column.dictionary_page_offset() > 0)
        start = column.dictionary_page_offset();
    int64_t end = start + column.total_compressed_size();
    for (const auto &index : {column.GetColumnIndexLocation(), column.GetOffsetIndexLocation()})
        if (index) end = std::max(end, index->offset + index->length);
    int64_t bloom_filter_end =
        column.bloom_filter_offset().value_or(0) + column.bloom_filter_length().value_or(0);
    return std::max(end, bloom_filter_end);
}

/* The size of the whole file, according to its footer. */
size_t described_size(const parquet::FileMetaData &metadata) {
    int64_t end = magic_bytes;
    for (int g = 0; g < metadata.num_row_groups(); g++) {
        auto group = metadata.RowGroup(g);
        for (int c = 0; c < group->num_columns(); c++)
            end = std::max(end, end_offset(*group->ColumnChunk(c)));
    }
    return static_cast<size_t>(end + metadata.size() + trailer_bytes);
}

void *open_file(const void *data, size_t size, ArrowSchema *schema, size_t *described_bytes,
                parquet_cause *cause) {
    std::unique_ptr<FileReader> reader;
    bool opened = attempt(cause, [&] {
        parquet::ReaderProperties file_properties;
        file_properties.set_page_checksum_verification(true);
        parquet::ArrowReaderProperties properties;
        properties.set_pre_buffer(false); /* the bytes are mapped already */
        auto bytes = std::make_shared<arrow::Buffer>(static_cast<const uint8_t *>(data), size);
        parquet::arrow::FileReaderBuilder builder;
        PARQUET_THROW_NOT_OK(
            builder.Open(std::make_shared<arrow::io::BufferReader>(bytes), file_properties));
        PARQUET_THROW_NOT_OK(builder.properties(properties)->Build(&reader));
        *described_bytes = described_size(*reader->parquet_reader()->metadata());
        std::shared_ptr<arrow::Schema> fields;
        PARQUET_THROW_NOT_OK(reader->GetSchema(&fields));
        PARQUET_THROW_NOT_OK(arrow::ExportSchema(*fields, schema));
    });
    return opened ? reader.release() : nullptr;
}

bool read_fields(void *file, const int *fields, size_t count, size_t threads,
                 ArrowArrayStream *stream, parquet_cause *cause) {
    return attempt(cause, [&] {
        auto *reader = static_cast<FileReader *>(file);
        std::vector<int> groups(reader->num_row_groups());
        std::iota(groups.begin(), groups.end(), 0);
        /* Parquet numbers only leaf columns, so a nested field shifts the numbers after it. */
        std::vector<int> columns(count);
        for (size_t i = 0; i < count; i++)
            columns[i] = reader->manifest().schema_fields.at(fields[i]).column_index;
        PARQUET_THROW_NOT_OK(arrow::SetCpuThreadPoolCapacity(static_cast<int>(threads)));
        /* Two threads are busy already: one decodes a batch while the other parses the last. */
        reader->set_use_threads(threads > 2);
        int64_t batch_rows = values_per_batch / static_cast<int64_t>(count);
        reader->set_batch_size(std::max(batch_rows, min_batch_rows));
        PARQUET_ASSIGN_OR_THROW(auto batches, reader->GetRecordBatchReader(groups, columns));
        PARQUET_THROW_NOT_OK(arrow::ExportRecordBatchReader(std::move(batches), stream));
    });
}

void close_file(void *file) {
    delete static_cast<FileReader *>(file);
}

} // namespace

extern "C" __attribute__((visibility("default"))) const parquet_module feederd_parquet_1 = {
    .open = open_file, .read = read_fields, .close = close_file};
