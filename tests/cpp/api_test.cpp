// The public C++ interface, through the shared library, on the demo's model.

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "isobit/isobit.h"

// A sanitizer brings its own operator new.
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define ISOBIT_SANITIZED
#endif
#endif

#ifndef ISOBIT_SANITIZED
namespace {
std::atomic<std::size_t> allocations = 0;
}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads): the library's own operator delete calls free.
void* operator new(std::size_t size, std::align_val_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, static_cast<std::size_t>(alignment), size) != 0)
    throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t size) {
  return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}
// NOLINTEND(misc-new-delete-overloads)
#endif

namespace isobit {
namespace {

using Pixels = std::vector<std::int8_t>;

/// A disc, and then squares, drawn by integer arithmetic.
Pixels picture(const Model& model, std::size_t entries = 1) {
  const std::int64_t side = model.inputs()[0].shape[1];
  Pixels pixels(model.inputs()[0].elements() * entries);
  for (std::int64_t i = 0; i < std::ssize(pixels); ++i) {
    const std::int64_t x = std::abs(i / 3 % side - side / 2);
    const std::int64_t y = std::abs(i / 3 / side % side - side / 2);
    const bool is_inside = i < 3 * side * side ? x * x + y * y < 200 : std::max(x, y) < 13;
    pixels[i] = static_cast<std::int8_t>((is_inside ? 60 : -70) + i % 3 * 20 + i % 7);
  }
  return pixels;
}

Pixels scores(const Model& model, const Pixels& pixels) {
  Request request = model.request();
  request.bind(model.inputs()[0].name, pixels);
  request.run();
  const auto output = request.output<std::int8_t>(0);
  return {output.begin(), output.end()};
}

template <class Call>
std::string refusal(ErrorCode code, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  return "no error";
}

#define EXPECT_REFUSED(code, words, call) \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, refusal(ErrorCode::code, [&] { call; }))

TEST(Api, GivesTheSameBytesOnEveryMachine) {
  for (const char* device : {"reference", "cpu"}) {
    const Model model = load(ISOBIT_DEMO_MODEL, {.device = device});
    const Pixels pixels = picture(model);
    Request request = model.request();
    request.bind(model.inputs()[0].name, pixels);
    std::uint32_t checksum = 0;
    for (const LayerOutput& layer : request.dump()) {
      for (const std::byte byte : layer.bytes)
        checksum = checksum * 31 + static_cast<std::uint32_t>(byte);
    }
    EXPECT_TRUE(model.placement().exact);
    EXPECT_EQ(checksum, 3351145449U) << device;
  }
}

TEST(Api, WritesABoundOutputInPlace) {
  const Model model = load(ISOBIT_DEMO_MODEL);
  const Pixels pixels = picture(model);
  Pixels output(model.outputs()[0].elements());
  Request request = model.request();
  request.bind(model.inputs()[0].name, pixels);
  request.bind(model.outputs()[0].name, output);
  request.run();
  EXPECT_EQ(request.output<std::int8_t>(0).data(), output.data());
  EXPECT_EQ(output, scores(model, pixels));
}

#ifndef ISOBIT_SANITIZED
TEST(Api, ABoundRequestAllocatesNothing) {
  for (const char* device : {"reference", "cpu"}) {
    const Model model = load(ISOBIT_DEMO_MODEL, {.device = device, .threads = 2});
    const Pixels pixels = picture(model);
    const std::size_t before_request = allocations;
    Request request = model.request();
    request.bind(model.inputs()[0].name, pixels);
    request.run();
    const std::size_t before_run = allocations;
    ASSERT_GT(before_run, before_request) << "the library's allocations are not being counted";
    request.bind(model.inputs()[0].name, pixels);
    request.run();
    EXPECT_EQ(allocations, before_run) << device;
  }
}
#endif

TEST(Api, RequestsOfOneModelRunSideBySide) {
  const Model model = load(ISOBIT_DEMO_MODEL, {.threads = 2});
  const Pixels pixels = picture(model);
  const Pixels expected = scores(model, pixels);
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int run = 0; run < 5; ++run) EXPECT_EQ(scores(model, pixels), expected);
    });
  }
}

TEST(Api, AFixedBatchOfOneCanBeRaised) {
  const Model single = load(ISOBIT_DEMO_MODEL);
  const Pixels both = picture(single, 2);
  Pixels expected = scores(single, picture(single));
  const Pixels second = scores(single, {both.begin() + std::ssize(both) / 2, both.end()});
  ASSERT_NE(second, expected);
  expected.insert(expected.end(), second.begin(), second.end());
  EXPECT_EQ(scores(load(ISOBIT_DEMO_MODEL, {.batch = 2}), both), expected);
}

TEST(Api, AModelOutlivesItsFile) {
  const auto path =
      std::filesystem::path(::testing::TempDir()) / ("isobit-" + std::to_string(getpid()));
  for (const char* device : {"reference", "cpu"}) {
    std::filesystem::copy_file(ISOBIT_DEMO_MODEL, path);
    const Model model = load(path, {.device = device});
    const Pixels expected = scores(model, picture(model));
    std::filesystem::resize_file(path, 0);
    EXPECT_EQ(scores(model, picture(model)), expected);
    std::filesystem::remove(path);
  }
}

TEST(Api, MisuseNamesTheCause) {
  const Model model = load(ISOBIT_DEMO_MODEL);
  const std::string& name = model.inputs()[0].name;
  Request request = model.request();
  const std::vector<float> real(model.inputs()[0].elements());
  const Pixels few(5);
  EXPECT_REFUSED(InvalidArgument, "is not bound", request.run());
  EXPECT_REFUSED(InvalidArgument, "before a run", request.output(0));
  EXPECT_REFUSED(InvalidArgument, "quantize()", request.bind(name, real));
  EXPECT_REFUSED(InvalidArgument, "but has 5", request.bind(name, few));
  EXPECT_REFUSED(InvalidArgument, name, request.bind("nothing", few));
  EXPECT_REFUSED(InvalidArgument, "writable", request.bind(model.outputs()[0].name, few));
  EXPECT_REFUSED(InvalidArgument, "no device 'npu'", load(ISOBIT_DEMO_MODEL, {.device = "npu"}));
  EXPECT_REFUSED(Io, "missing.tflite", load("missing.tflite"));
}

}  // namespace
}  // namespace isobit
