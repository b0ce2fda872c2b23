// tables.DecodeTables.
#pragma once

#include "../runtime/allocator.h"
#include "../runtime/reader.h"

namespace kerastok {

class Detokenizer {
 public:
  explicit Detokenizer(Reader in)
      : texts_(in["texts"]),
        edge_texts_(in[in.has("edge_texts") ? "edge_texts" : "texts"]),
        edge_is_last_(in.flag("edge_is_last")),
        flags_(in.numbers("flags", 0, 15)),
        repairs_each_byte_(in.flag("byte_repair")) {
    require(texts_.size() == flags_.size() && edge_texts_.size() == flags_.size());
    for (size_t id = 0; id < flags_.size(); ++id)
      require(!(flags_[id] & kByte) || texts_.length(id) == 1);
  }

  void detokenize(const i64* ids, i64 id_count, const i64* splits, i64 split_count,
                  bool skip_special, Allocator out) const {
    if (split_count < 1 || splits[0] < 0 || splits[split_count - 1] > id_count ||
        !std::is_sorted(splits, splits + split_count))
      throw std::invalid_argument("The row splits don't fit the ids.");
    i64* text_splits = out.get<i64>(KERASTOK_ROW_SPLITS, split_count);
    Buffer<u8> all, row;
    Buffer<i32> kept;
    text_splits[0] = 0;
    for (i64 index = 1; index < split_count; ++index) {
      keep(ids + splits[index - 1], ids + splits[index], skip_special, kept);
      write(kept, row);
      if (simd::well_formed(row.data(), row.size())) all.append(row.data(), row.size());
      else utf8::append_repaired(all, row.data(), row.size());
      text_splits[index] = all.size();
    }
    std::copy_n(all.data(), all.size(), out.get<u8>(KERASTOK_VALUES, all.size()));
  }

 private:
  enum { kUnused = 1, kSpecial = 2, kByte = 4, kTransparent = 8 };

  // Models have more logits than tokens, and labels have -100, so `skip_special` drops those too.
  void keep(const i64* id, const i64* end, bool skip_special, Buffer<i32>& kept) const {
    i32* out = kept.resize(end - id);
    for (; id != end; ++id) {
      i32 flags = u64(*id) < flags_.size() ? flags_[*id] : kUnused;
      if (flags & kUnused && !skip_special)
        throw std::out_of_range("No token has the id " + std::to_string(*id) +
                                "; the vocabulary has " + std::to_string(flags_.size()) +
                                " ids. skip_special_tokens=True leaves such ids out.");
      *out = *id;
      out += !(skip_special && flags & (kUnused | kSpecial));
    }
    kept.set_end(out);
  }

  void write(const Buffer<i32>& ids, Buffer<u8>& row) const {
    row.clear();
    size_t count = ids.size(), edge_from = edge_is_last_ ? count - 1 : 0, edge_to = edge_from;
    while (!edge_is_last_ && edge_to < count && flags_[ids[edge_to]] & kTransparent) ++edge_to;
    auto write_id = [&](size_t at) {
      const Strings& texts = edge_from <= at && at <= edge_to ? edge_texts_ : texts_;
      row.append_padded(texts.data(ids[at]), texts.length(ids[at]));
    };
    std::vector<u8> run;
    for (size_t at = 0; at < count;) {
      run.clear();
      while (at + run.size() < count && flags_[ids[at + run.size()]] & kByte)
        run.push_back(*texts_.data(ids[at + run.size()]));
      if (run.empty()) write_id(at++);
      bool all_bad =
          !run.empty() && !repairs_each_byte_ && !simd::well_formed(run.data(), run.size());
      for (size_t done = 0; done < run.size();) {
        utf8::Sequence sequence = utf8::next(&run[done], run.size() - done);
        for (u32 i = 0; i < sequence.size; ++i, ++at, ++done) {
          if (sequence.well_formed && !all_bad) write_id(at);
          else row.append(utf8::kReplacement, 3);
        }
      }
    }
  }

  Strings texts_, edge_texts_;
  bool edge_is_last_;
  std::vector<i32> flags_;
  bool repairs_each_byte_;
};

}  // namespace kerastok
