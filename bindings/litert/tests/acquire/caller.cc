// Takes the stub's delegate as LiteRT would, so that a C++ compiler decides how it is returned.

#include <memory>

extern "C" std::unique_ptr<bool, void (*)(bool*)> TF_AcquireFlexDelegate();

int main() {
  auto delegate = TF_AcquireFlexDelegate();
  const bool* is_alive = delegate.get();
  if (is_alive == nullptr || !*is_alive) return 1;
  delegate.reset();
  return *is_alive ? 2 : 0;
}
