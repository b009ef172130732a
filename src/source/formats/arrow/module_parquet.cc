/* The loadable module's reader of Parquet. */
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>

#include <algorithm>
#include <numeric>

#include "source/formats/arrow/module_file.h"

namespace {

using parquet::arrow::FileReader;

constexpr int64_t min_batch_rows = 256;

/* A file is the magic, the row groups, the footer, and then the footer's size and the magic. */
constexpr int64_t magic_bytes = 4;
constexpr int64_t trailer_bytes = 8;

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

/* Parquet numbers only the leaves of its schema. */
void append_leaves(const parquet::arrow::SchemaField &field, std::vector<int> &leaves) {
    if (field.is_leaf()) leaves.push_back(field.column_index);
    for (const auto &child : field.children) append_leaves(child, leaves);
}

/* Whether an INT96 column has a day that 64 bits of nanoseconds cannot hold, such as 9999-12-31.
 * It fails for a value that microseconds cannot hold either, which Arrow would wrap around. */
bool exceeds_nanoseconds(parquet::ParquetFileReader &file, int leaf) {
    constexpr int64_t days_in_range = 106750; /* on either side of 1970 */
    constexpr int64_t piece = 4096;
    bool exceeds = false;
    if (file.metadata()->schema()->Column(leaf)->physical_type() != parquet::Type::INT96)
        return false;
    std::vector<parquet::Int96> values(piece);
    std::vector<int16_t> definitions(piece);
    std::vector<int16_t> repetitions(piece);
    for (int g = 0; g < file.metadata()->num_row_groups(); g++) {
        auto column =
            std::static_pointer_cast<parquet::Int96Reader>(file.RowGroup(g)->Column(leaf));
        while (column->HasNext()) {
            int64_t count = 0;
            column->ReadBatch(piece, definitions.data(), repetitions.data(), values.data(), &count);
            for (int64_t i = 0; i < count; i++) {
                int64_t day = int64_t{values[i].value[2]} - parquet::kJulianToUnixEpochDays;
                exceeds |= std::abs(day) > days_in_range;
                if (std::abs(day) > 1000 * days_in_range)
                    throw parquet::ParquetException(
                        "column '", column->descr()->path()->ToDotString(),
                        "' has the type timestamp as INT96, and a value out of all range");
            }
        }
    }
    return exceeds;
}

class ParquetFile : public ModuleFile {
  public:
    explicit ParquetFile(std::shared_ptr<arrow::Buffer> bytes) : bytes_(std::move(bytes)) {
        open(arrow::TimeUnit::NANO);
    }

    const parquet::FileMetaData &metadata() {
        return *reader_->parquet_reader()->metadata();
    }

    std::shared_ptr<arrow::Schema> schema() override {
        std::shared_ptr<arrow::Schema> fields;
        PARQUET_THROW_NOT_OK(reader_->GetSchema(&fields));
        return fields;
    }

    std::shared_ptr<arrow::RecordBatchReader> read(const std::vector<int> &fields,
                                                   bool use_threads) override {
        std::vector<int> leaves;
        for (int field : fields) append_leaves(reader_->manifest().schema_fields.at(field), leaves);
        auto exceeds = [&](int leaf) {
            return exceeds_nanoseconds(*reader_->parquet_reader(), leaf);
        };
        if (std::any_of(leaves.begin(), leaves.end(), exceeds)) open(arrow::TimeUnit::MICRO);

        std::vector<int> groups(reader_->num_row_groups());
        std::iota(groups.begin(), groups.end(), 0);
        reader_->set_use_threads(use_threads);
        reader_->set_batch_size(
            std::max(values_per_batch / values_per_row(leaves), min_batch_rows));
        PARQUET_ASSIGN_OR_THROW(auto batches, reader_->GetRecordBatchReader(groups, leaves));
        return batches;
    }

  private:
    void open(arrow::TimeUnit::type int96_unit) {
        parquet::ReaderProperties file_properties;
        file_properties.set_page_checksum_verification(true);
        parquet::ArrowReaderProperties properties;
        properties.set_pre_buffer(false);              /* the bytes are mapped already */
        properties.set_arrow_extensions_enabled(true); /* which marks UUIDs */
        properties.set_coerce_int96_timestamp_unit(int96_unit);
        parquet::arrow::FileReaderBuilder builder;
        PARQUET_THROW_NOT_OK(
            builder.Open(std::make_shared<arrow::io::BufferReader>(bytes_), file_properties));
        PARQUET_THROW_NOT_OK(builder.properties(properties)->Build(&reader_));
    }

    /* In the first row group. A list counts with all of its items. */
    int64_t values_per_row(const std::vector<int> &leaves) {
        auto group = metadata().RowGroup(0);
        int64_t values = 0;
        for (int leaf : leaves)
            values +=
                group->ColumnChunk(leaf)->num_values() / std::max<int64_t>(group->num_rows(), 1);
        return std::max<int64_t>(values, 1);
    }

    std::shared_ptr<arrow::Buffer> bytes_;
    std::unique_ptr<FileReader> reader_;
};

} // namespace

std::unique_ptr<ModuleFile> open_parquet(const std::shared_ptr<arrow::Buffer> &bytes,
                                         arrow_contents &contents) {
    auto file = std::make_unique<ParquetFile>(bytes);
    const parquet::FileMetaData &metadata = file->metadata();
    contents.described_bytes = described_size(metadata);
    contents.is_empty = true;
    for (int g = 0; g < metadata.num_row_groups(); g++)
        if (metadata.RowGroup(g)->num_rows() != 0) contents.is_empty = false;
    return file;
}
