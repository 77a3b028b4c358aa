#include "io/parquet/list_writer.hpp"

#include <arrow/io/memory.h>
#include <parquet/api/writer.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "core/parallel.hpp"
#include "io/parquet/row_group_joiner.hpp"

namespace scpipe {
namespace {

using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::NodeVector;
using parquet::schema::PrimitiveNode;
using Properties = std::shared_ptr<parquet::WriterProperties>;

constexpr int64_t kRowsPerGroup = 1000;
constexpr int64_t kFirstGeneToken = 3;
// Every row opens with this entry, which is no gene.
constexpr int64_t kMarkerToken = 1;
constexpr float kMarkerValue = -2;
constexpr const char* kNamesColumn = "BARCODE_SUB_LIB_ID";

Properties properties_for(bool gzip) {
  parquet::WriterProperties::Builder builder;
  builder.disable_statistics()->disable_write_page_index()->disable_dictionary(kNamesColumn);
  builder.set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  if (gzip) builder.compression(parquet::Compression::GZIP)->compression_level(1);
  return builder.build();
}

// Optional at each level, as pyarrow writes it.
NodePtr list_field(const std::string& name, parquet::Type::type type) {
  const NodePtr element = PrimitiveNode::Make("element", Repetition::OPTIONAL, type);
  return GroupNode::Make(name, Repetition::OPTIONAL,
                         {GroupNode::Make("list", Repetition::REPEATED, {element})},
                         parquet::LogicalType::List());
}

NodePtr text_field(const std::string& name) {
  return PrimitiveNode::Make(name, Repetition::REQUIRED, parquet::LogicalType::String(),
                             parquet::Type::BYTE_ARRAY);
}

EncodedRowGroup encode(const NodeVector& fields, const Properties& properties,
                       const std::function<void(parquet::RowGroupWriter&)>& write_columns) {
  PARQUET_ASSIGN_OR_THROW(const auto stream, arrow::io::BufferOutputStream::Create());
  const auto schema =
      std::static_pointer_cast<GroupNode>(GroupNode::Make("schema", Repetition::REQUIRED, fields));
  const auto writer = parquet::ParquetFileWriter::Open(stream, schema, properties);
  write_columns(*writer->AppendRowGroup());
  writer->Close();
  PARQUET_ASSIGN_OR_THROW(auto bytes, stream->Finish());
  return {std::move(bytes), writer->metadata()};
}

void write_text(parquet::RowGroupWriter& group, const Strings& strings) {
  std::vector<parquet::ByteArray> values;
  values.reserve(strings.size());
  for (size_t i = 0; i < strings.size(); ++i) values.emplace_back(strings[i]);
  static_cast<parquet::ByteArrayWriter*>(group.NextColumn())
      ->WriteBatch(std::ssize(values), nullptr, nullptr, values.data());
}

template <typename Writer, typename Value, typename Entry>
void write_lists(parquet::RowGroupWriter& group, const std::vector<int64_t>& offsets, Value marker,
                 const Entry& entry) {
  constexpr int16_t kDefined = 3;
  auto* writer = static_cast<Writer*>(group.NextColumn());
  std::vector<Value> values;
  std::vector<int16_t> definitions;
  std::vector<int16_t> repetitions{0};
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    values.resize(1 + offsets[row + 1] - offsets[row]);
    values[0] = marker;
    for (size_t i = 1; i < values.size(); ++i) values[i] = entry(offsets[row] + i - 1);
    definitions.resize(values.size(), kDefined);
    repetitions.resize(values.size(), 1);
    writer->WriteBatch(std::ssize(values), definitions.data(), repetitions.data(), values.data());
  }
}

EncodedRowGroup encode_cells(const ListRows& rows, const Properties& properties) {
  NodeVector fields{list_field("genes", parquet::Type::INT64),
                    list_field("expressions", parquet::Type::FLOAT), text_field(kNamesColumn)};
  for (const std::string& name : rows.obs.names()) fields.push_back(text_field(name));
  return encode(fields, properties, [&](parquet::RowGroupWriter& group) {
    const SparseArray& counts = rows.counts;
    const std::span<const float> values = counts.values.as<float>();
    write_lists<parquet::Int64Writer>(group, counts.offsets, kMarkerToken, [&](size_t i) {
      return kFirstGeneToken + counts.indices[i];
    });
    write_lists<parquet::FloatWriter>(group, counts.offsets, kMarkerValue,
                                      [&](size_t i) { return values[i]; });
    write_text(group, rows.obs.index);
    for (const Table::Entry& entry : rows.obs.columns) {
      Strings text;
      for (size_t row = 0; row < entry.column->size(); ++row) {
        text.push_back(entry.column->to_text(row));
      }
      write_text(group, text);
    }
  });
}

EncodedRowGroup encode_genes(const ListFiles& files, const Properties& properties) {
  const NodeVector fields{
      text_field("gene_symbol"), text_field("ensembl_id"),
      PrimitiveNode::Make("token_id", Repetition::REQUIRED, parquet::Type::INT64)};
  return encode(fields, properties, [&](parquet::RowGroupWriter& group) {
    write_text(group, files.gene_symbols);
    write_text(group, files.gene_ids);
    std::vector<int64_t> tokens(files.gene_symbols.size());
    std::iota(tokens.begin(), tokens.end(), kFirstGeneToken);
    static_cast<parquet::Int64Writer*>(group.NextColumn())
        ->WriteBatch(std::ssize(tokens), nullptr, nullptr, tokens.data());
  });
}

}  // namespace

void write_list_parquet(const ListFiles& files,
                        const std::function<ListRows(size_t, Range, int)>& rows_of, int threads,
                        Communicator& ranks) {
  std::vector<std::filesystem::path> paths = files.shards;
  paths.push_back(files.gene_table);
  output::Staging outputs(paths, {}, ranks);
  const output::StagedFiles staging = outputs.all_files();
  const size_t writers = ranks.min(staging.is_visible() ? 1 : 0) != 0 ? ranks.size() : 1;
  const Properties properties = properties_for(files.gzip);

  struct Task {
    RowGroupJoiner* joiner;
    size_t shard;
    int64_t group;
  };
  std::deque<RowGroupJoiner> joiners;
  std::vector<Task> tasks;
  for (size_t shard = 0; shard < files.shards.size(); ++shard) {
    if (static_cast<int>(shard % writers) != ranks.rank()) continue;
    const int64_t groups = std::max<int64_t>(1, divide_up(files.rows[shard], kRowsPerGroup));
    joiners.emplace_back(staging, shard, groups, properties);
    for (int64_t group = 0; group < groups; ++group) {
      tasks.push_back({&joiners.back(), shard, group});
    }
    staging.note_written(shard);
  }
  parallel_for(tasks.size(), threads, [&](size_t index, int worker) {
    const Task& task = tasks[index];
    const int64_t first = task.group * kRowsPerGroup;
    const Range rows{first, std::min(first + kRowsPerGroup, files.rows[task.shard])};
    task.joiner->add(task.group, encode_cells(rows_of(task.shard, rows, worker), properties));
  });
  if (ranks.is_root()) {
    staging.note_written(files.shards.size());
    RowGroupJoiner(staging, files.shards.size(), 1, properties)
        .add(0, encode_genes(files, properties));
  }
  outputs.commit(threads);
}

}  // namespace scpipe
