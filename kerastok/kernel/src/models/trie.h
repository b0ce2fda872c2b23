// A trie over bytes as a double array: a node's children lie at `base + byte`. If the root's
// base is 200, the node for "t" (116) is at 316, provided that the root is the parent named there.
#pragma once

#include "../runtime/reader.h"

namespace kerastok {

class Trie {
 public:
  // Holds the strings that start with `prefix` and go on, without it. Their values are their
  // indexes.
  explicit Trie(const Strings& strings, std::string_view prefix = {}) : nodes_(512) {
    std::vector<Key> keys;
    for (size_t i = 0; i < strings.size(); ++i)
      if (strings.length(i) > prefix.size() && strings[i].substr(0, prefix.size()) == prefix)
        keys.emplace_back(strings[i].substr(prefix.size()), i);
    std::sort(keys.begin(), keys.end());
    build(keys);
  }

  // Calls `visit(value, size)` for each key that the text starts with, shorter ones first.
  template <class Visit>
  void for_each_prefix(const u8* text, size_t size, Visit visit) const {
    i32 node = 0;
    for (size_t depth = 0; depth < size;) {
      i32 child = nodes_[node].base + text[depth++];
      if (nodes_[child].parent != node) return;
      node = child;
      if (nodes_[node].value >= 0) visit(nodes_[node].value, depth);
    }
  }

  struct Match {
    i32 value = -1;
    size_t size = 0;
  };
  Match longest(const u8* text, size_t size) const {
    Match match;
    for_each_prefix(text, size, [&](i32 value, size_t depth) { match = {value, depth}; });
    return match;
  }

 private:
  struct Key {
    u64 head;  // the first eight bytes as one number, which settles most comparisons
    std::string_view text;
    i32 value;

    Key(std::string_view text, i32 value) : text(text), value(value) {
      head = __builtin_bswap64(load<u64>(text.data()));
      if (text.size() < 8) head &= ~(~u64{0} >> 8 * text.size());
    }
    u8 operator[](size_t at) const { return at < 8 ? head >> (56 - 8 * at) : text[at]; }
    bool operator<(const Key& other) const {
      return head != other.head ? head < other.head : text < other.text;
    }
  };
  struct Node {
    i32 base = 0, parent = -1, value = -1;
  };
  struct Branch {
    i32 node;
    size_t first, last, depth;  // the keys below it
  };

  void build(const std::vector<Key>& keys) {
    std::vector<Branch> pending{{0, 0, keys.size(), 0}}, children;
    size_t first_free = 256;
    while (!pending.empty()) {
      auto [node, first, last, depth] = pending.back();
      pending.pop_back();
      while (first < last && keys[first].text.size() == depth)
        nodes_[node].value = keys[first++].value;
      children.clear();
      for (size_t i = first; i < last; ++i) {
        i32 label = keys[i][depth];
        if (children.empty() || children.back().node != label)
          children.push_back({label, i, i, depth + 1});
        children.back().last = i + 1;
      }
      if (children.empty()) continue;
      // Holes far behind the end are given up, which keeps the search short.
      first_free = std::max(first_free + 2048, nodes_.size()) - 2048;
      while (first_free < nodes_.size() && nodes_[first_free].parent >= 0) ++first_free;
      i32 base = nodes_[node].base = place(children, first_free - children[0].node);
      for (Branch& child : children) nodes_[child.node += base].parent = node;
      pending.insert(pending.end(), children.rbegin(), children.rend());
    }
  }

  i32 place(const std::vector<Branch>& children, size_t base) {
    auto is_free = [&](const Branch& child) { return nodes_[base + child.node].parent < 0; };
    for (;; ++base) {
      if (nodes_.size() < base + 256) nodes_.resize(base + 256);
      if (std::all_of(children.begin(), children.end(), is_free))
        return require(base < 1 << 30), base;
    }
  }

  std::vector<Node> nodes_;
};

}  // namespace kerastok
