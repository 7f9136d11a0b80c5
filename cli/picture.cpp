#include "picture.h"

#include <libexif/exif-data.h>
#include <stb_image.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>
#include <new>
#include <string>

#include "failure.h"

namespace isobit::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kJpegMagic = "\xff\xd8\xff";
constexpr std::string_view kPngMagic = "\x89PNG\r\n\x1a\n";
constexpr std::string_view kBmpMagic = "BM";
constexpr std::int64_t kMaxPixels = 128'000'000;
constexpr int kUpright = 1;

const unsigned char* bytes_of(std::string_view file) {
  return reinterpret_cast<const unsigned char*>(file.data());
}

Picture blank_picture(std::int64_t width, std::int64_t height) {
  if (width <= 0 || height <= 0) fail("the picture has no pixels");
  if (width * height > kMaxPixels) {
    fail("the picture's {}x{} pixels are more than the limit of {} million", width, height,
         kMaxPixels / 1'000'000);
  }
  return {static_cast<std::size_t>(width), static_cast<std::size_t>(height)};
}

std::uint8_t multiply(int a, int b) { return static_cast<std::uint8_t>((a * b + 127) / 255); }

Picture decode_jpeg(std::string_view file, Notes& notes) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  if (!decoder) throw std::bad_alloc();
  // Many cameras' files draw harmless warnings, but missing data would be filled in with grey.
  const auto check = [&](int status) {
    if (status == 0) return;
    const std::string_view message = tjGetErrorStr2(decoder.get());
    if (message.find("remature end") != std::string_view::npos) fail("the JPEG file is truncated");
    if (tjGetErrorCode(decoder.get()) == TJERR_FATAL) fail("cannot decode the JPEG: {}", message);
    const std::string note = fmt::format("the JPEG decoder warns: {}", message);
    if (notes.empty() || notes.back() != note) notes.push_back(note);
  };

  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(decoder.get(), bytes_of(file), file.size(), &width, &height,
                            &subsampling, &colours));
  Picture picture = blank_picture(width, height);
  const auto decompress = [&](std::vector<std::uint8_t>& pixels, TJPF format) {
    check(tjDecompress2(decoder.get(), bytes_of(file), file.size(), pixels.data(), width, 0, height,
                        format, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
  };
  if (colours != TJCS_CMYK && colours != TJCS_YCCK) {
    decompress(picture.pixels, TJPF_RGB);
    return picture;
  }
  // JPEG stores inks inverted, so that 255 is none.
  std::vector<std::uint8_t> inks(picture.width * picture.height * 4);
  decompress(inks, TJPF_CMYK);
  for (std::size_t i = 0; i < picture.pixels.size(); ++i) {
    picture.pixels[i] = multiply(inks[i / 3 * 4 + i % 3], inks[i / 3 * 4 + 3]);
  }
  return picture;
}

/// Feeds stb and records a read past the end, which stb would silently take as black pixels.
struct StbSource {
  std::string_view rest;
  bool exhausted = false;

  static int read(void* self, char* buffer, int size) {
    auto& source = *static_cast<StbSource*>(self);
    source.exhausted |= source.rest.empty() && size > 0;
    const auto count = static_cast<int>(source.rest.copy(buffer, static_cast<std::size_t>(size)));
    skip(self, count);
    return count;
  }
  static void skip(void* self, int count) {
    auto& rest = static_cast<StbSource*>(self)->rest;
    rest.remove_prefix(std::min(rest.size(), static_cast<std::size_t>(count)));
  }
  static int at_end(void* self) { return static_cast<StbSource*>(self)->rest.empty() ? 1 : 0; }
};

Picture decode_png_or_bmp(std::string_view file, std::string_view format, Notes& notes) {
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(bytes_of(file), static_cast<int>(file.size()), &width, &height,
                            &channels) == 0) {
    fail("the {} header is damaged, or describes a compression or size that is not supported",
         format);
  }
  // A BMP that is stored from the top has a negative height.
  Picture picture = blank_picture(width, std::abs(std::int64_t{height}));

  constexpr stbi_io_callbacks kCallbacks{StbSource::read, StbSource::skip, StbSource::at_end};
  StbSource source{file};
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> decoded(
      stbi_load_from_callbacks(&kCallbacks, &source, &width, &height, &channels, STBI_rgb_alpha),
      stbi_image_free);
  if (source.exhausted) fail("the {} file is truncated", format);
  if (!decoded) fail("the {} file is truncated or damaged ({})", format, stbi_failure_reason());

  bool transparent = false;
  const stbi_uc* rgba = decoded.get();
  for (std::size_t i = 0; i < picture.pixels.size(); i += Picture::kChannels, rgba += 4) {
    transparent |= rgba[3] != 255;
    for (std::size_t c = 0; c < Picture::kChannels; ++c) {
      picture.pixels[i + c] = static_cast<std::uint8_t>(255 - multiply(255 - rgba[c], rgba[3]));
    }
  }
  if (transparent) notes.emplace_back("the picture has transparent parts, and was laid on white");
  return picture;
}

/// `data` is a whole JPEG file, or an EXIF block with its header.
int exif_orientation(std::string_view data) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(bytes_of(data), static_cast<unsigned>(data.size())), exif_data_unref);
  if (!exif) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return kUpright;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

/// The content of a PNG's eXIf chunk, with the header that it has in a JPEG.
std::string png_exif(std::string_view file) {
  constexpr std::size_t kFrameBytes = 12;  // Length and type before the content, checksum after.
  for (std::size_t at = kPngMagic.size(); at + kFrameBytes <= file.size();) {
    const std::size_t length = exif_get_long(bytes_of(file) + at, EXIF_BYTE_ORDER_MOTOROLA);
    if (file.substr(at + 4, 4) == "eXIf") {
      return fmt::format("{}{}", "Exif\0\0"sv, file.substr(at + 8, length));
    }
    at += kFrameBytes + length;
  }
  return {};
}

Picture turn_upright(Picture stored, int orientation) {
  if (orientation <= kUpright || orientation > 8) return stored;
  // Of the stored picture's own axes.
  const bool flip_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flip_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transpose = orientation >= 5;

  Picture shown =
      transpose ? Picture(stored.height, stored.width) : Picture(stored.width, stored.height);
  for (std::size_t y = 0; y < stored.height; ++y) {
    for (std::size_t x = 0; x < stored.width; ++x) {
      const std::size_t u = flip_x ? stored.width - 1 - x : x;
      const std::size_t v = flip_y ? stored.height - 1 - y : y;
      std::copy_n(stored.at(x, y), Picture::kChannels, transpose ? shown.at(v, u) : shown.at(u, v));
    }
  }
  return shown;
}

}  // namespace

bool is_picture(std::string_view file) {
  return file.starts_with(kJpegMagic) || file.starts_with(kPngMagic) || file.starts_with(kBmpMagic);
}

Picture decode_picture(std::string_view file, Notes& notes) {
  if (file.starts_with(kJpegMagic)) {
    return turn_upright(decode_jpeg(file, notes), exif_orientation(file));
  }
  if (file.starts_with(kPngMagic)) {
    return turn_upright(decode_png_or_bmp(file, "PNG", notes), exif_orientation(png_exif(file)));
  }
  return decode_png_or_bmp(file, "BMP", notes);
}

}  // namespace isobit::cli
