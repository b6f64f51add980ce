#pragma once

#include <atomic>
#include <utility>

namespace limber::vm {

// A list that any threads may read and append to at once, without a lock. Items never move.
template <typename Item>
class GrowingList {
  struct Node {
    explicit Node(auto&&... arguments) : item(std::forward<decltype(arguments)>(arguments)...) {}

    Item item;
    std::atomic<Node*> next = nullptr;
  };

 public:
  struct Iterator {
    Item& operator*() const { return node->item; }
    void operator++() { node = node->next.load(std::memory_order_acquire); }
    bool operator==(const Iterator&) const = default;

    Node* node;
  };

  GrowingList() = default;
  GrowingList(const GrowingList&) = delete;
  ~GrowingList() {
    for (Node* node = first_; node != nullptr;) delete std::exchange(node, node->next);
  }

  Iterator begin() const { return {first_.load(std::memory_order_acquire)}; }
  Iterator end() const { return {nullptr}; }

  Item& Append(auto&&... arguments) {
    auto* const added = new Node(std::forward<decltype(arguments)>(arguments)...);
    std::atomic<Node*>* link = recent_link_;
    for (Node* occupant = nullptr; !link->compare_exchange_strong(occupant, added);)
      link = &std::exchange(occupant, nullptr)->next;
    recent_link_ = &added->next;
    return added->item;
  }

 private:
  std::atomic<Node*> first_ = nullptr;
  std::atomic<std::atomic<Node*>*> recent_link_ = &first_;  // at or near the end
};

}  // namespace limber::vm
