#pragma once

#include <concepts>
#include <memory>
#include <mutex>

namespace sketchcar {

/// A setting that a reload may change while it is in use. Its copies follow it, so keep a copy and not the
/// value. Assigning a value makes a new setting, as with any other. Safe on any thread but for assignment.
template <typename T>
class Live {
 public:
  Live() : Live(T()) {}
  template <std::convertible_to<T> U>
    requires(!std::same_as<U, Live>)
  Live(U value) : cell_(std::make_shared<Cell>(static_cast<T>(std::move(value)))) {}
  // A move would leave no value behind.
  Live(const Live&) = default;
  Live& operator=(const Live&) = default;

  T get() const {
    const std::lock_guard lock(cell_->mutex);
    return cell_->value;
  }
  operator T() const { return get(); }

  /// For this and all its copies.
  void change_to(T value) const {
    const std::lock_guard lock(cell_->mutex);
    cell_->value = std::move(value);
  }

  template <std::same_as<Live> Other>
  bool operator==(const Other& other) const {
    return get() == other.get();
  }

 private:
  struct Cell {
    T value;
    std::mutex mutex;
  };

  std::shared_ptr<Cell> cell_;
};

}  // namespace sketchcar
