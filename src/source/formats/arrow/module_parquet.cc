/* The loadable module's reader of Parquet. */
#include <arrow/io/memory.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>

#include <algorithm>
#include <numeric>

#include "source/formats/arrow/module_file.h"
#include "source/formats/arrow/module_object_file.h"

namespace {

using parquet::arrow::FileReader;

constexpr int64_t min_batch_rows = 256;
constexpr int64_t object_buffer_bytes = 256 << 10; /* for each column that is read */

/* A file is the magic, the row groups, the footer, and then the footer's size and the magic. */
constexpr int64_t magic_bytes = 4;
constexpr int64_t trailer_bytes = 8;

int64_t start_offset(const parquet::ColumnChunkMetaData &column) {
    if (column.has_dictionary_page() && column.dictionary_page_offset() > 0)
        return column.dictionary_page_offset();
    return column.data_page_offset();
}

/* The offset at which a column chunk ends, with its page indexes and its Bloom filter. */
int64_t end_offset(const parquet::ColumnChunkMetaData &column) {
    int64_t end = start_offset(column) + column.total_compressed_size();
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

/* Sizes each batch so that it has about as many bytes as values_per_batch numbers do. The footer
 * gives a row group's average, but not after dictionaries are undone, nor where in the group the
 * long rows are. So each group's batches start small, and follow the size of the last one. */
class LongRowReader : public arrow::RecordBatchReader {
  public:
    LongRowReader(FileReader &file, std::vector<int> leaves,
                  std::shared_ptr<arrow::RecordBatchReader> batches)
        : file_(file), leaves_(std::move(leaves)), batches_(std::move(batches)) {}

    std::shared_ptr<arrow::Schema> schema() const override {
        return batches_->schema();
    }

    arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch> *batch) override {
        file_.set_batch_size(choose_rows());
        ARROW_RETURN_NOT_OK(batches_->ReadNext(batch));
        if (!*batch) return arrow::Status::OK();
        int64_t rows = (*batch)->num_rows();
        rows_read_ += rows;
        int64_t fitting = rows_that_fit(arrow::util::TotalBufferSize(**batch), rows);
        next_rows_ = std::min({fitting, 4 * next_rows_, max_rows});
        return arrow::Status::OK();
    }

  private:
    static constexpr int64_t batch_bytes = 4 * values_per_batch;
    static constexpr int64_t first_rows = 8;
    static constexpr int64_t max_rows = 4096;

    static int64_t rows_that_fit(int64_t bytes, int64_t rows) {
        int64_t row_bytes = bytes / std::max<int64_t>(rows, 1);
        return batch_bytes / std::clamp<int64_t>(row_bytes, 1, batch_bytes);
    }

    /* Takes in the next row group once it is reached. A batch never spans two. */
    int64_t choose_rows() {
        const parquet::FileMetaData &metadata = *file_.parquet_reader()->metadata();
        while (rows_read_ >= group_end_ && next_group_ < metadata.num_row_groups()) {
            auto group = metadata.RowGroup(next_group_++);
            int64_t bytes = 0;
            for (int leaf : leaves_) {
                auto column = group->ColumnChunk(leaf);
                bytes += std::max(column->total_uncompressed_size(), 4 * column->num_values());
            }
            group_end_ += group->num_rows();
            next_rows_ = first_rows;
            group_batch_rows_ = rows_that_fit(bytes, group->num_rows());
        }
        return std::max<int64_t>(std::min({next_rows_, group_batch_rows_, group_end_ - rows_read_}),
                                 1);
    }

    FileReader &file_;
    std::vector<int> leaves_;
    std::shared_ptr<arrow::RecordBatchReader> batches_;
    int64_t next_rows_ = first_rows;
    int64_t rows_read_ = 0;
    int next_group_ = 0;
    int64_t group_end_ = 0; /* the number of rows up to the end of the current row group */
    int64_t group_batch_rows_ = 1;
};

class ParquetFile : public ModuleFile {
  public:
    ParquetFile(std::shared_ptr<arrow::io::RandomAccessFile> input, bool has_long_rows)
        : input_(std::move(input)), object_(dynamic_cast<ObjectFile *>(input_.get())),
          has_long_rows_(has_long_rows) {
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
        if (object_) object_->expect(ranges_of(leaves));

        std::vector<int> groups(reader_->num_row_groups());
        std::iota(groups.begin(), groups.end(), 0);
        reader_->set_use_threads(use_threads);
        reader_->set_batch_size(
            std::max(values_per_batch / values_per_row(leaves), min_batch_rows));
        PARQUET_ASSIGN_OR_THROW(auto batches, reader_->GetRecordBatchReader(groups, leaves));
        if (!has_long_rows_) return batches;
        return std::make_shared<LongRowReader>(*reader_, leaves, std::move(batches));
    }

  private:
    void open(arrow::TimeUnit::type int96_unit) {
        parquet::ReaderProperties file_properties;
        file_properties.set_page_checksum_verification(true);
        if (object_) { /* a column of one row group may be gigabytes */
            file_properties.enable_buffered_stream();
            file_properties.set_buffer_size(object_buffer_bytes);
        }
        parquet::ArrowReaderProperties properties;
        properties.set_pre_buffer(false);              /* the bytes are mapped, or fetched ahead */
        properties.set_arrow_extensions_enabled(true); /* which marks UUIDs */
        properties.set_coerce_int96_timestamp_unit(int96_unit);
        parquet::arrow::FileReaderBuilder builder;
        PARQUET_THROW_NOT_OK(builder.Open(input_, file_properties));
        PARQUET_THROW_NOT_OK(builder.properties(properties)->Build(&reader_));
    }

    /* Where these columns lie in each row group. */
    std::vector<std::vector<arrow::io::ReadRange>> ranges_of(const std::vector<int> &leaves) {
        std::vector<std::vector<arrow::io::ReadRange>> groups(metadata().num_row_groups());
        for (int g = 0; g < metadata().num_row_groups(); g++) {
            auto group = metadata().RowGroup(g);
            for (int leaf : leaves) {
                auto column = group->ColumnChunk(leaf);
                groups[g].push_back({start_offset(*column), column->total_compressed_size()});
            }
        }
        return groups;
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

    std::shared_ptr<arrow::io::RandomAccessFile> input_;
    ObjectFile *object_; /* the input if that is an object, and otherwise null */
    bool has_long_rows_;
    std::unique_ptr<FileReader> reader_;
};

std::unique_ptr<ModuleFile> open_input(std::shared_ptr<arrow::io::RandomAccessFile> input,
                                       bool has_long_rows, arrow_contents &contents) {
    auto file = std::make_unique<ParquetFile>(std::move(input), has_long_rows);
    const parquet::FileMetaData &metadata = file->metadata();
    contents.described_bytes = described_size(metadata);
    contents.is_empty = true;
    for (int g = 0; g < metadata.num_row_groups(); g++)
        if (metadata.RowGroup(g)->num_rows() != 0) contents.is_empty = false;
    return file;
}

} // namespace

std::unique_ptr<ModuleFile> open_parquet(const std::shared_ptr<arrow::Buffer> &bytes,
                                         bool has_long_rows, arrow_contents &contents) {
    return open_input(std::make_shared<arrow::io::BufferReader>(bytes), has_long_rows, contents);
}

std::unique_ptr<ModuleFile> open_parquet_object(const std::string &url, int64_t size,
                                                bool has_long_rows, arrow_contents &contents) {
    PARQUET_ASSIGN_OR_THROW(StorePath object, find_store(url));
    return open_input(std::make_shared<ObjectFile>(object, size), has_long_rows, contents);
}
