#include "io/anndata/writer/encoder.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "io/anndata/writer/missing_text.hpp"

namespace scpipe::output {
namespace {

using Names = std::vector<std::string>;

Column text_column(const Names& texts, const Mask& missing = {}) {
  Column column = Column::of_text(Strings(texts));
  column.nullable = !missing.empty();
  column.missing = missing;
  return column;
}

class Encoded {
 public:
  explicit Encoded(Element element, bool keep_none = false) {
    Encoder(nodes_, keep_none).element("e", std::move(element));
  }

  size_t size() const { return nodes_.size(); }
  const NewNode& operator[](const std::string& path) const {
    const auto has_path = [&](const NewNode& node) { return node.path == path; };
    REQUIRE(std::count_if(nodes_.begin(), nodes_.end(), has_path) == 1);
    return *std::find_if(nodes_.begin(), nodes_.end(), has_path);
  }
  std::string attribute(const std::string& path, const std::string& name = "encoding-type") const {
    for (const Attribute& attribute : (*this)[path].attributes) {
      if (attribute.name == name) return std::get<std::string>(attribute.value);
    }
    return {};
  }
  const NewNode::Numbers& numbers(const std::string& path) const {
    return std::get<NewNode::Numbers>((*this)[path].content);
  }
  Names texts(const std::string& path) const {
    return std::get<NewNode::Text>((*this)[path].content).strings->to_vector();
  }

 private:
  std::vector<NewNode> nodes_;
};

TEST_CASE("codes are as narrow as pandas makes them") {
  const auto code_type = [](size_t categories) {
    const Column column =
        Column::categorical(Array::of(std::vector<int32_t>{0}),
                            Column::numeric(Array::of(std::vector<int>(categories))));
    return Encoded({column}).numbers("e/codes").stored_type;
  };
  CHECK(code_type(126) == DType::i8);
  CHECK(code_type(127) == DType::i16);
  CHECK(code_type(32'766) == DType::i16);
  CHECK(code_type(32'767) == DType::i32);
}

TEST_CASE("text is categorical only if some is missing") {
  CHECK(Encoded({text_column({"b", "a"}, {0, 0})}).attribute("e") == "string-array");
  const Encoded holed({text_column({"b", "ignored", "", "b"}, {0, 1, 0, 0})});
  CHECK(holed.texts("e/categories") == Names{"", "b"});
  const std::span<const int32_t> codes = holed.numbers("e/codes").values.as<int32_t>();
  CHECK(std::vector(codes.begin(), codes.end()) == std::vector{1, -1, 0, 1});

  Communicator alone;
  CHECK_FALSE(as_categorical(text_column({"a", "b", "c"}, {0, 0, 1}), 1, alone));
}

TEST_CASE("repaired categories stay distinct") {
  const Column column =
      Column::categorical(Array::of(std::vector<int32_t>{0}), text_column({"\\xe9", "\xe9"}));
  CHECK(Encoded({column}).texts("e/categories") == Names{"\\xe9", "\\xe9_"});
}

TEST_CASE("the index shares its name only with a column that equals it") {
  Table table{"symbol", Strings(Names{"a", "b"})};
  table.set("symbol", text_column({"a", "b"}));
  CHECK(Encoded({table}).attribute("e", "_index") == "symbol");
  CHECK(Encoded({table}).size() == 2);

  table.set("symbol", text_column({"a", "c"}));
  CHECK(Encoded({table}).texts("e/_index") == Names{"a", "b"});
  CHECK(Encoded({table}).texts("e/symbol") == Names{"a", "c"});
}

TEST_CASE("None is written only on request") {
  CHECK(Encoded({}).size() == 0);
  CHECK(Encoded({}, true).attribute("e") == "null");
}

TEST_CASE("records that HDF5 can't describe become a table") {
  Records records;
  CHECK(Encoded({records}).attribute("e") == "dataframe");
  records.fields.set("T/NK", text_column({"a"}));
  CHECK(Encoded({records}).attribute("e") == "rec-array");
  for (int i = 0; i < 2000; ++i) records.fields.set(std::to_string(i), text_column({"a"}));
  CHECK(Encoded({records}).attribute("e") == "dataframe");
}

TEST_CASE("an array reaches its node without a copy") {
  Element element{Array::zeros(DType::f32, {1000, 50})};
  const void* values = element.get<Array>()->bytes.data();
  CHECK(Encoded(std::move(element)).numbers("e").values.data == values);
}

}  // namespace
}  // namespace scpipe::output
